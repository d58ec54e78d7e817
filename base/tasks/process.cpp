#include "base/tasks/process.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/files/temp_dir.h"
#include "base/files/whole_file.h"
#include "base/text/text.h"

namespace base {
namespace {

constexpr Millis kWaitStep{2};

std::vector<std::string> environment_with(const std::vector<std::string>& added) {
  std::vector<std::string> all = added;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    if (std::ranges::none_of(added, [&](const std::string& own) { return own.starts_with(name); })) {
      all.emplace_back(text);
    }
  }
  return all;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

bool redirect(int stream, const std::filesystem::path& path, int flags) {
  const int file = ::open(path.empty() ? "/dev/null" : path.c_str(), flags | O_CLOEXEC, 0644);
  return file >= 0 && ::dup2(file, stream) >= 0;
}

/// Runs between fork and exec, so it must not allocate. Returns only on failure.
void exec_child(const Command& command, const passwd* user, char** arguments, char** environment) {
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::signal(SIGQUIT, SIG_DFL);
  ::setpgid(0, 0);
  constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
  if (!redirect(STDIN_FILENO, command.input, O_RDONLY) || !redirect(STDOUT_FILENO, command.output, kAppend) ||
      !redirect(STDERR_FILENO, command.errors, kAppend)) {
    return;
  }
  ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  if (user != nullptr && (::setgroups(0, nullptr) != 0 || ::setgid(user->pw_gid) != 0 || ::setuid(user->pw_uid) != 0 ||
                          ::chdir("/") != 0)) {
    return;
  }
  // A change of user clears this setting, so it comes last.
  ::prctl(PR_SET_PDEATHSIG, SIGQUIT);
  ::execvpe(arguments[0], arguments, environment);
}

}  // namespace

Result<Process> Process::start(const Command& command) {
  const passwd* user = command.user.empty() ? nullptr : ::getpwnam(command.user.c_str());
  if (!command.user.empty() && user == nullptr) return fail("this machine has no user '{}'", command.user);
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_with(command.environment);
  std::vector<char*> argument_pointers = pointers_to(arguments);
  std::vector<char*> environment_pointers = pointers_to(environment);

  // The pipe closes on a successful exec, and carries errno after a failed one.
  int report[2];
  if (::pipe2(report, O_CLOEXEC) != 0) return fail("cannot start {}: {}", arguments[0], errno_text(errno));
  const pid_t pid = ::fork();
  int code = errno;
  if (pid == 0) {
    exec_child(command, user, argument_pointers.data(), environment_pointers.data());
    code = errno;
    ::_exit(::write(report[1], &code, sizeof code) < 0 ? 126 : 127);
  }
  ::close(report[1]);
  const bool failed = pid < 0 || ::read(report[0], &code, sizeof code) > 0;
  ::close(report[0]);
  Process process(pid);
  if (failed) return fail("cannot start {}: {}", arguments[0], errno_text(code));
  return process;
}

Process::~Process() {
  if (pid_ <= 0 || status_) return;
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) {
  if (pid_ > 0 && !status_) ::kill(pid_, number);
}

std::optional<int> Process::wait(Millis timeout) {
  const Instant deadline = now() + timeout;
  while (!status_) {
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else if (now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(kWaitStep);
    }
  }
  return status_;
}

Result<Finished> run_command(Command command, std::string_view input, Millis timeout) {
  WT_ASSIGN(const TempDir folder, TempDir::create("waltide-command"));
  command.input = folder.path() / "input";
  command.output = folder.path() / "output";
  command.errors = folder.path() / "errors";
  WT_TRY(write_file(command.input, input));
  WT_ASSIGN(Process process, Process::start(command));
  const std::optional<int> status = process.wait(timeout);
  WT_ASSIGN(std::string output, read_file(command.output));
  WT_ASSIGN(std::string errors, read_file(command.errors));
  if (!status) return fail("{} did not end within {} ms: {}", command.arguments[0], timeout.count(), errors);
  return Finished{*status, std::move(output), std::move(errors)};
}

}  // namespace base
