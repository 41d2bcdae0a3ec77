#include "runtime/platform/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "runtime/platform/file.h"

namespace odec {
namespace {

// The child inherits the pipe's writing end, which therefore closes the moment that the child ends.
class ExitPipe {
 public:
  ExitPipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  }
  ExitPipe(const ExitPipe&) = delete;
  ExitPipe& operator=(const ExitPipe&) = delete;
  ~ExitPipe() {
    close(ends_[0]);
    close_writing_end();
  }

  int writing_end() const { return ends_[1]; }
  void close_writing_end() {
    if (ends_[1] >= 0) close(ends_[1]);
    ends_[1] = -1;
  }
  bool closes_within(int milliseconds) const {
    pollfd watched{.fd = ends_[0]};
    return poll(&watched, 1, milliseconds) > 0;
  }

 private:
  std::array<int, 2> ends_{};
};

// posix_spawn cannot ask for a signal at the parent's death, and fork would copy the page tables of a process
// that may hold a GPU. The child makes only system calls.
// NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
pid_t spawn(char* const* argv, const std::array<int, 3>& standard_streams, int inherited) {
  const pid_t parent = getpid();
  volatile int error = 0;
  const pid_t child = vfork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int stream = 0; stream < 3; ++stream) {
      dup2(standard_streams[stream], stream);
      fcntl(stream, F_SETFD, 0);
    }
    fcntl(inherited, F_SETFD, 0);
    if (getppid() == parent) execv(argv[0], argv);
    error = errno;
    _exit(EXIT_FAILURE);
  }
  if (child > 0 && error == 0) return child;
  const int cause = child < 0 ? errno : error;
  if (child > 0) waitpid(child, nullptr, 0);
  throw std::system_error(cause, std::generic_category(), std::string("cannot run ") + argv[0]);
}
// NOLINTEND(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

int wait_for_status(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

// A process that another thread forks meanwhile keeps the pipe open too, so the child itself is also asked.
int supervise(pid_t child, const ExitPipe& pipe, const std::function<void()>& meanwhile) {
  constexpr int interval_ms = 100;
  while (meanwhile && !pipe.closes_within(interval_ms)) {
    if (int status = 0; waitpid(child, &status, WNOHANG) != 0) return status;
    try {
      meanwhile();
    } catch (...) {
      kill(child, SIGKILL);
      wait_for_status(child);
      throw;
    }
  }
  return wait_for_status(child);
}

}  // namespace

int process_id() { return getpid(); }

std::filesystem::path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

ProcessOutcome run_process(std::vector<std::string> command, std::string_view input,
                           const std::function<void()>& meanwhile) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  const OpenFile in = OpenFile::in_memory(), out = OpenFile::in_memory(), err = OpenFile::in_memory();
  in.write(0, input.data(), std::ssize(input));

  ExitPipe pipe;
  const pid_t child =
      spawn(argv.data(), {in.descriptor(), out.descriptor(), err.descriptor()}, pipe.writing_end());
  pipe.close_writing_end();
  const int status = supervise(child, pipe, meanwhile);
  return {.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
          .signal = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "",
          .output = std::string(map_file(out.path()).text()),
          .errors = std::string(map_file(err.path()).text())};
}

}  // namespace odec
