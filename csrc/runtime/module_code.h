// What the compiler makes of one module, by way of the disk cache.
#pragma once

#include <exception>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "engine/environment.h"
#include "runtime/file.h"
#include "runtime/image.h"

namespace cudaemu {

class ModuleCode final : public engine::CodeSource {
  public:
    explicit ModuleCode(const Image& image);
    ~ModuleCode() override;

    std::string ask(std::string_view operation, const std::vector<std::string>& arguments);
    bool has_answer(std::string_view operation) const;

    const void* load(std::string_view kernel, std::string_view variant, bool compile) override;
    std::string recall(std::string_view kernel, std::string_view key) override;
    void remember(std::string_view kernel, std::string_view key, std::string_view text) override;

  private:
    struct Library {
        void* handle = nullptr;
        File memory;  // Holds the code where the cache cannot. Its number names the library while that is loaded.
    };

    std::string entry_name(const std::vector<std::string_view>& subject) const;
    std::string compile(std::string_view kernel, std::string_view variant, const std::string& name);
    static Library open(const std::string& name, std::string_view code, bool cached);

    std::string description_;  // The module, as each request to the compiler spells it.
    std::string key_;

    std::mutex mutex_;
    std::vector<Library> libraries_;
    std::map<std::string, std::exception_ptr> refusals_;  // So that a loop of launches does not compile each time.
};

}  // namespace cudaemu
