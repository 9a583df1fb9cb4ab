#include "runtime/compiler_link.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/wire.h"

namespace cudaemu {
namespace {

namespace fs = std::filesystem;

constexpr const char* kChildProgram =
    "import sys; sys.path.insert(0, sys.argv[1]); from cudaemu.compiler.service import main; main()";

constexpr std::pair<std::string_view, cudaError_t> kFailures[] = {
    {"invalid image", cudaErrorInvalidKernelImage},
    {"unsupported version", cudaErrorUnsupportedPtxVersion},
    {"invalid PTX", cudaErrorInvalidPtx},
};

// Where to look for the Python that cudaemu is installed in, best first. The package is in PREFIX/lib/pythonX.Y/*/.
std::vector<std::string> interpreters() {
    if (const char* chosen = std::getenv("CUDAEMU_PYTHON"); chosen && *chosen) return {chosen};
    const fs::path library = fs::path(package_directory()).parent_path().parent_path();
    const std::string name = library.filename();
    if (!name.starts_with("python3.")) return {"python3"};
    return {library.parent_path().parent_path() / "bin" / name, name, "python3"};
}

// The compiler as a process of its own, at the other end of a socket.
class Child {
  public:
    void start() {
        const std::lock_guard lock(mutex_);
        if (!running()) spawn();
    }

    std::string exchange(const std::string& request) {
        const std::lock_guard lock(mutex_);
        std::string reply;
        // Something may have ended it while it was idle, so a second child gets a try.
        for (int attempt = 0; attempt < 2; attempt++) {
            if (!running()) spawn();
            if (running() && send_all(wire::encode({request})) && receive(reply)) return reply;
            stop();
        }
        throw Unsupported("the compiler did not start, or stopped. Set CUDAEMU_PYTHON to the Python that has cudaemu",
                          cudaErrorJitCompilerNotFound);
    }

    // Takes no lock, since another thread may be waiting for a reply when the program exits.
    void stop() {
        if (!running()) return;
        const pid_t process = process_.exchange(0);
        // If the program has reaped it, its id may be another process's by now.
        if (process == 0 || waitpid(process, nullptr, WNOHANG) != 0) return;
        kill(process, SIGKILL);
        waitpid(process, nullptr, 0);
    }

  private:
    bool running() const { return process_ != 0 && parent_ == getpid(); }

    void spawn() {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
        socket_ = File(ends[0]);
        const File theirs(ends[1]);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, theirs.descriptor(), STDIN_FILENO);
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        // In a group of its own, it does not hear a Ctrl-C that the program may want to survive.
        posix_spawnattr_t attributes;
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
        // If it inherited an ignored SIGCHLD, it could not learn whether ptxas and ld succeeded.
        sigset_t restored;
        sigemptyset(&restored);
        sigaddset(&restored, SIGCHLD);
        posix_spawnattr_setsigdefault(&attributes, &restored);
        const std::string site = fs::path(package_directory()).parent_path();
        for (const std::string& python : interpreters()) {
            const char* command[] = {python.c_str(), "-P", "-c", kChildProgram, site.c_str(), nullptr};
            pid_t process;
            if (posix_spawnp(&process, command[0], &actions, &attributes, const_cast<char**>(command), environ) == 0) {
                parent_ = getpid();
                process_ = process;
                break;
            }
        }
        posix_spawnattr_destroy(&attributes);
        posix_spawn_file_actions_destroy(&actions);
    }

    // Unlike a write, this raises no SIGPIPE.
    bool send_all(std::string_view bytes) const {
        while (!bytes.empty()) {
            const ssize_t count = send(socket_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
            if (count < 0 && errno != EINTR) return false;
            if (count > 0) bytes.remove_prefix(count);
        }
        return true;
    }

    bool receive(std::string& reply) const {
        uint64_t size;
        if (!socket_.read(&size, sizeof size)) return false;
        reply.resize(size);
        return socket_.read(reply.data(), size);
    }

    std::mutex mutex_;
    File socket_;
    std::atomic<pid_t> process_ = 0, parent_ = 0;
};

// Never destroyed, since the program's own destructors may launch kernels.
Child& child() {
    static Child& instance = *new Child;
    return instance;
}

[[gnu::destructor]] void stop_child() { child().stop(); }

std::atomic<CompilerCallback> callback = nullptr;

std::string find_package() {
    Dl_info library;
    dladdr(reinterpret_cast<void*>(&find_package), &library);
    return fs::weakly_canonical(library.dli_fname).parent_path().parent_path();
}

// Found at load, because a relative library path means something else once the program has changed directory.
const std::string& package = *new std::string(find_package());

}  // namespace

const std::string& package_directory() { return package; }

void set_compiler(CompilerCallback serve) { callback = serve; }

void prepare_compiler() {
    if (!callback) child().start();
}

std::string call_compiler(const std::vector<std::string_view>& request) {
    std::string reply;
    if (const CompilerCallback serve = callback)
        require(serve(wire::encode(request), reply), cudaErrorUnknown, "the compiler was interrupted");
    else
        reply = child().exchange(wire::encode(request));

    wire::Reader in(reply);
    const std::string_view status = in.text();
    const std::string text(in.text());
    if (status == "ok") return text;
    if (status == "unsupported") throw Unsupported(text);
    if (status == "no PTX") throw Unsupported(text, cudaErrorNoKernelImageForDevice);
    if (status == "undefined symbol") throw UndefinedSymbol(text);
    for (const auto& [name, code] : kFailures)
        if (status == name) throw Error(code, std::string(name) + ": " + text);
    fail_at_exit();
    throw Error(status == "system" ? cudaErrorOperatingSystem : cudaErrorUnknown, "the compiler failed: " + text);
}

}  // namespace cudaemu
