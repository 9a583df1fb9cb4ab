#include "runtime/cache.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "runtime/compiler_link.h"
#include "runtime/digest.h"
#include "runtime/file.h"
#include "runtime/wire.h"

namespace cudaemu::cache {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSourceFolders[] = {"binary", "compiler", "ptx", "toolchain"};

std::string setting(const char* name, const std::string& otherwise = "") {
    const char* value = std::getenv(name);
    return value && *value ? value : otherwise;
}

// Its files are loaded as code, so nobody else may be able to write there.
bool make_private(const fs::path& folder) {
    mkdir(folder.c_str(), 0700);
    struct stat status;
    return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && access(folder.c_str(), W_OK) == 0;
}

// As cudaemu/cache.py chooses it. Empty if there is nowhere to write.
std::string choose_folder() {
    std::error_code ignored;
    const std::string home = setting("XDG_CACHE_HOME", setting("HOME") + "/.cache");
    const fs::path root = fs::absolute(setting("CUDAEMU_CACHE_DIR", home + "/cudaemu"), ignored);
    fs::create_directories(root.parent_path(), ignored);
    mkdir(root.c_str(), 0700);
    if (make_private(root / "kernels")) return root / "kernels";
    const fs::path stand_in =
        fs::absolute(setting("TMPDIR", "/tmp"), ignored) / ("cudaemu-" + std::to_string(geteuid()));
    return make_private(stand_in) && make_private(stand_in / "kernels") ? stand_in / "kernels" : "";
}

const std::string& folder() {
    static const std::string& chosen = *new std::string(choose_folder());
    return chosen;
}

std::string describe_cpu() {
    std::string facts = std::to_string(getauxval(AT_HWCAP)) + " " + std::to_string(getauxval(AT_HWCAP2));
#if defined(__x86_64__)
    for (const auto& [leaf, subleaf] : {std::pair{1u, 0u}, {7u, 0u}, {7u, 1u}, {0xdu, 0u}, {0x80000001u, 0u}}) {
        unsigned a = 0, b = 0, c = 0, d = 0;
        __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
        if (leaf == 1) b = 0;  // It tells which core is asking.
        for (unsigned word : {a, b, c, d}) facts += " " + std::to_string(word);
    }
#endif
    return facts;
}

std::string identify_compiler() {
    fs::path package = package_directory();
    // An editable install keeps the sources apart from the libraries.
    if (!fs::exists(package / "compiler")) package = call_compiler({"sources"});
    std::set<fs::path> sources;
    for (const char* name : kSourceFolders)
        for (const auto& entry : fs::recursive_directory_iterator(package / name))
            if (entry.path().extension() == ".py" || entry.path().extension() == ".ptx") sources.insert(entry.path());
    std::string facts = describe_cpu();
    wire::append(facts, setting("CUDAEMU_TOOLKIT"));
    // The compiler reads the layout of what kernels share with the engine from these.
    for (const char* header : {"/lib/abi.h", "/lib/address_map.h"})
        wire::append(facts, read_file(package_directory() + header).value_or(""));
    for (const fs::path& source : sources) wire::append(facts, read_file(source).value_or(""));
    return digest(facts);
}

// The name is part of it, so that one entry cannot pass for another.
std::string seal(const std::string& name, std::string_view contents) { return digest(name + digest(contents)); }

}  // namespace

const std::string& compiler_identity() {
    static const std::string& identity = *new std::string(identify_compiler());
    return identity;
}

std::string path(const std::string& name) { return folder() + "/" + name; }

std::optional<std::string> load(const std::string& name) {
    if (folder().empty()) return std::nullopt;
    std::optional<std::string> bytes = read_file(path(name));
    if (!bytes || bytes->size() < kDigestLength) return std::nullopt;
    const size_t size = bytes->size() - kDigestLength;
    if (!bytes->ends_with(seal(name, {bytes->data(), size}))) return std::nullopt;
    bytes->resize(size);
    utimensat(AT_FDCWD, path(name).c_str(), nullptr, 0);  // The entries that have gone unused longest are evicted.
    return bytes;
}

bool store(const std::string& name, std::string_view contents) {
    if (folder().empty()) return false;
    mkdir(folder().c_str(), 0700);  // The cache may have been cleared since.
    std::string draft = path(name) + ".XXXXXX";
    const File file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) return false;
    if (file.write(contents) && file.write(seal(name, contents)) && rename(draft.c_str(), path(name).c_str()) == 0)
        return true;
    unlink(draft.c_str());
    return false;
}

}  // namespace cudaemu::cache
