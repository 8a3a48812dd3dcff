#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "agent/capture/system_call.h"
#include "agent/os/procfs.h"
#include "agent/os/unique_fd.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::uint64_t kMostDescriptors = 256;

struct KnownCall {
  const char* name;
  pb::Wait::Kind kind;
  bool on_descriptor = false;  // Its first argument is one.
};

const std::map<long, KnownCall>& KnownCalls() {
  using W = pb::Wait;
  static const std::map<long, KnownCall> kCalls = {
      {SYS_read, {"read", W::KIND_IO, true}},
      {SYS_readv, {"readv", W::KIND_IO, true}},
      {SYS_pread64, {"pread", W::KIND_IO, true}},
      {SYS_write, {"write", W::KIND_IO, true}},
      {SYS_writev, {"writev", W::KIND_IO, true}},
      {SYS_pwrite64, {"pwrite", W::KIND_IO, true}},
      {SYS_fsync, {"fsync", W::KIND_IO, true}},
      {SYS_recvfrom, {"recv", W::KIND_IO, true}},
      {SYS_recvmsg, {"recvmsg", W::KIND_IO, true}},
      {SYS_sendto, {"send", W::KIND_IO, true}},
      {SYS_sendmsg, {"sendmsg", W::KIND_IO, true}},
      {SYS_accept, {"accept", W::KIND_IO, true}},
      {SYS_accept4, {"accept", W::KIND_IO, true}},
      {SYS_connect, {"connect", W::KIND_IO, true}},
      {SYS_openat, {"open", W::KIND_IO}},
      {SYS_poll, {"poll", W::KIND_IO}},
      {SYS_ppoll, {"poll", W::KIND_IO}},
      {SYS_select, {"select", W::KIND_IO}},
      {SYS_pselect6, {"select", W::KIND_IO}},
      {SYS_epoll_wait, {"epoll_wait", W::KIND_IO}},
      {SYS_epoll_pwait, {"epoll_wait", W::KIND_IO}},
      {SYS_ioctl, {"ioctl", W::KIND_UNSPECIFIED, true}},
      {SYS_nanosleep, {"nanosleep", W::KIND_SLEEP}},
      {SYS_clock_nanosleep, {"nanosleep", W::KIND_SLEEP}},
      {SYS_futex, {"futex", W::KIND_LOCK}},
      {SYS_wait4, {"wait", W::KIND_CHILD}},
      {SYS_waitid, {"wait", W::KIND_CHILD}},
      {SYS_vfork, {"vfork", W::KIND_CHILD}},
      {SYS_flock, {"flock", W::KIND_FILE_LOCK, true}},
      {SYS_fcntl, {"fcntl", W::KIND_FILE_LOCK, true}},
      {SYS_pause, {"pause", W::KIND_SIGNAL}},
      {SYS_rt_sigsuspend, {"sigsuspend", W::KIND_SIGNAL}},
      {SYS_rt_sigtimedwait, {"sigwait", W::KIND_SIGNAL}},
      {SYS_restart_syscall, {"a resumed timed wait", W::KIND_SLEEP}},
  };
  return kCalls;
}

double ToSeconds(const timespec& time) {
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

// Whether a process that no worker started could have the memory at `address` too.
bool MayBeSharedWithOthers(Pid pid, Address address) {
  const std::string maps = procfs::Read(pid, "maps");
  for (const std::string_view line : Lines(maps)) {
    const std::vector<std::string_view> fields = Split(line, ' ');
    const std::vector<std::string_view> range = Split(fields[0], '-');
    if (fields.size() < 2 || address >= ParseUnsigned(range.back(), 16).value_or(0)) continue;
    return fields[1].ends_with('s') && !line.ends_with("(deleted)") &&
           line.find("/sem.mp-") == std::string_view::npos;
  }
  return true;
}

// SO_RCVTIMEO and SO_SNDTIMEO put a limit on calls that show none.
bool SocketBlocksForever(Pid pid, int fd) {
  const UniqueFd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  const UniqueFd socket(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
  return std::ranges::all_of(std::array{SO_RCVTIMEO, SO_SNDTIMEO}, [&](int option) {
    timeval limit = {};
    socklen_t size = sizeof limit;
    return getsockopt(socket.get(), SOL_SOCKET, option, &limit, &size) == 0 && limit.tv_sec == 0 &&
           limit.tv_usec == 0;
  });
}

// Decodes the arguments of one call.
class WaitDecoder {
 public:
  WaitDecoder(Pid pid, Memory& memory, pb::Wait& wait) : pid_(pid), memory_(memory), wait_(wait) {}

  void Decode(const SystemCall& call) {
    const auto& [a, b, c, d, e, f] = call.arguments;
    switch (call.number) {
      case SYS_nanosleep:
        return Relative(a);
      case SYS_clock_nanosleep:
        return (b & TIMER_ABSTIME) != 0 ? Absolute(c, static_cast<clockid_t>(a)) : Relative(c);
      case SYS_futex:
        wait_.set_internal(d == 0 &&
                           ((b & FUTEX_PRIVATE_FLAG) != 0 || !MayBeSharedWithOthers(pid_, a)));
        if ((static_cast<int>(b) & FUTEX_CMD_MASK) == FUTEX_WAIT) return Relative(d);
        return Absolute(d, (b & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC);
      case SYS_rt_sigtimedwait:
        return Relative(c);
      case SYS_poll:
      case SYS_ppoll:
        call.number == SYS_poll ? Milliseconds(c) : Relative(c);
        return PollSet(a, b);
      case SYS_select:
      case SYS_pselect6:
        Relative(e, call.number == SYS_select ? 1000 : 1);
        return SelectSets(a, b, c);
      case SYS_epoll_wait:
      case SYS_epoll_pwait:
        Milliseconds(d);
        return EpollSet(a);
      case SYS_wait4:
        return Child(a);
      case SYS_waitid:
        return Child(a == P_PID ? b : 0);
      case SYS_pause:
      case SYS_rt_sigsuspend:
        return wait_.set_untimed(true);
      default:
        return;
    }
  }

  void BlockedOn(std::uint64_t fd) {
    Descriptor(fd);
    const std::string& file = wait_.files(0);
    wait_.set_untimed(
        wait_.kind() == pb::Wait::KIND_FILE_LOCK || file.starts_with("pipe:") ||
        (file.starts_with("socket:") && SocketBlocksForever(pid_, static_cast<int>(fd))));
  }

 private:
  void Descriptor(std::uint64_t fd) {
    wait_.add_files(ValidUtf8(procfs::Link(pid_, fmt::format("fd/{}", static_cast<int>(fd)))));
  }

  void NoteSetSize(std::uint64_t count) {
    if (count == 0) wait_.set_kind(pb::Wait::KIND_SLEEP);
    if (count > kMostDescriptors) wait_.add_files("others");
  }

  void Relative(Address address, long nanoseconds_per_unit = 1) {
    wait_.set_untimed(address == 0);
    if (auto time = memory_.Get<timespec>(address)) {
      time->tv_nsec = std::clamp(time->tv_nsec, 0L, 999'999'999L) * nanoseconds_per_unit;
      wait_.set_timeout_s(ToSeconds(*time));
    }
  }

  void Absolute(Address address, clockid_t clock) {
    wait_.set_untimed(address == 0);
    timespec now = {};
    const auto time = memory_.Get<timespec>(address);
    if (time && clock_gettime(clock, &now) == 0) {
      wait_.set_remaining_s(ToSeconds(*time) - ToSeconds(now));
    }
  }

  void Milliseconds(std::uint64_t argument) {
    const auto value = static_cast<int>(argument);
    value < 0 ? wait_.set_untimed(true) : wait_.set_timeout_s(value / 1e3);
  }

  void Child(std::uint64_t argument) {
    wait_.set_untimed(true);
    wait_.set_internal(true);
    if (static_cast<int>(argument) > 0) wait_.add_pids(static_cast<Pid>(argument));
  }

  void PollSet(Address array, std::uint64_t count) {
    for (std::uint64_t i = 0; i < std::min(count, kMostDescriptors); ++i) {
      const auto entry = memory_.Get<pollfd>(array + (i * sizeof(pollfd)));
      if (entry && entry->fd >= 0) Descriptor(static_cast<std::uint64_t>(entry->fd));
    }
    NoteSetSize(count);
  }

  void SelectSets(std::uint64_t count, Address readers, Address writers) {
    for (const Address set : {readers, writers}) {
      for (std::uint64_t fd = 0; set != 0 && fd < std::min(count, kMostDescriptors); ++fd) {
        const unsigned bits = memory_.Get<unsigned char>(set + (fd / 8)).value_or(0);
        if (((bits >> (fd % 8)) & 1U) != 0) Descriptor(fd);
      }
    }
    NoteSetSize(count);
  }

  void EpollSet(std::uint64_t epoll) {
    const std::string info = procfs::Read(pid_, fmt::format("fdinfo/{}", static_cast<int>(epoll)));
    std::uint64_t count = 0;
    for (const std::string_view line : Lines(info)) {
      const auto fd = procfs::Field(line.substr(0, line.find("events:")), "tfd:");
      if (fd && ++count <= kMostDescriptors) Descriptor(*fd);
    }
    NoteSetSize(count);
  }

  Pid pid_;
  Memory& memory_;
  pb::Wait& wait_;
};

}  // namespace

std::optional<SystemCall> ParseSystemCall(std::string_view text) {
  const std::vector<std::string_view> words = Split(Trim(text), ' ');
  if (words.size() != 3 && words.size() != 9) return std::nullopt;
  const auto hex = [&](std::size_t i) {
    return words[i].starts_with("0x") ? ParseUnsigned(words[i].substr(2), 16).value_or(0) : 0;
  };
  SystemCall call{.stack = hex(words.size() - 2), .pc = hex(words.size() - 1)};
  if (const auto number = ParseUnsigned(words[0]); number && words.size() == 9) {
    call.number = static_cast<long>(*number);
    for (std::size_t i = 0; i < call.arguments.size(); ++i) call.arguments[i] = hex(i + 1);
  }
  return call;
}

pb::Wait DescribeWait(const SystemCall& call, Pid pid, Memory& memory) {
  pb::Wait wait;
  const auto known = KnownCalls().find(call.number);
  if (known == KnownCalls().end()) {
    wait.set_call(fmt::format("system call {}", call.number));
    return wait;
  }
  wait.set_call(known->second.name);
  wait.set_kind(known->second.kind);
  WaitDecoder decoder(pid, memory, wait);
  if (known->second.on_descriptor) decoder.BlockedOn(call.arguments[0]);
  decoder.Decode(call);
  return wait;
}

std::optional<pb::Wait> GuessWait(std::string_view channel) {
  static const std::array<std::pair<std::string_view, long>, 6> kChannels = {{
      {"nanosleep", SYS_nanosleep},
      {"futex", SYS_futex},
      {"do_wait", SYS_wait4},
      {"pipe_read", SYS_read},
      {"pipe_write", SYS_write},
      {"poll", SYS_poll},
  }};
  for (const auto& [part, number] : kChannels) {
    if (channel.find(part) == std::string_view::npos) continue;
    pb::Wait wait;
    wait.set_call(KnownCalls().at(number).name);
    wait.set_kind(KnownCalls().at(number).kind);
    return wait;
  }
  return std::nullopt;
}

}  // namespace torchdog
