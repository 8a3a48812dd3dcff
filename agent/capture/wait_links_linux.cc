#include <fmt/core.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "agent/capture/wait_links.h"
#include "agent/os/procfs.h"
#include "agent/os/unique_fd.h"
#include "common/text.h"

namespace torchdog {
namespace {

// The other end of a connected Unix socket, in the form of `name`: "socket:[123]".
std::optional<std::string> PeerOf(std::string_view name) {
  name.remove_prefix(std::string_view("socket:[").size());
  const auto inode = static_cast<std::uint32_t>(ParseUnsigned(Split(name, ']')[0]).value_or(0));
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } request = {{.nlmsg_len = sizeof request,
                .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                .nlmsg_flags = NLM_F_REQUEST},
               {.sdiag_family = AF_UNIX,
                .udiag_ino = inode,
                .udiag_show = UDIAG_SHOW_PEER,
                .udiag_cookie = {~0U, ~0U}}};
  struct {
    nlmsghdr header;
    unix_diag_msg body;
    nlattr attribute;
    std::uint32_t peer;
  } reply = {};
  const UniqueFd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
      reply.attribute.nla_type != UNIX_DIAG_PEER) {
    return std::nullopt;
  }
  return fmt::format("socket:[{}]", reply.peer);
}

class Linker {
 public:
  explicit Linker(const pb::Snapshot& snapshot) : snapshot_(snapshot) {}

  void Link(Pid waiter, pb::Wait& wait) {
    std::set<Pid> pids;
    if (wait.kind() == pb::Wait::KIND_CHILD && wait.pids().empty()) {
      for (const pb::Process& other : snapshot_.processes()) {
        if (other.parent() == waiter) pids.insert(other.pid());
      }
    } else if (!wait.files().empty()) {
      wait.set_internal(true);
      for (const std::string& file : wait.files()) {
        const std::set<Pid> theirs = FarEnd(waiter, wait.kind(), file);
        if (theirs.empty()) wait.set_internal(false);
        pids.insert(theirs.begin(), theirs.end());
      }
    }
    pids.erase(waiter);
    wait.mutable_pids()->Add(pids.begin(), pids.end());
  }

 private:
  struct Holder {
    Pid pid;
    int fd;
  };

  std::set<Pid> FarEnd(Pid waiter, pb::Wait::Kind kind, const std::string& file) {
    if (kind == pb::Wait::KIND_FILE_LOCK) {
      return Those(file, [](Holder h) { return procfs::HoldsLock(h.pid, h.fd); });
    }
    if (file.starts_with("socket:")) {
      const std::optional<std::string> peer = PeerOf(file);
      return peer ? Those(*peer, [](Holder) { return true; }) : std::set<Pid>();
    }
    if (!file.starts_with("pipe:")) return {};
    std::set<Pid> writers = Those(file, [](Holder h) { return procfs::IsWritable(h.pid, h.fd); });
    std::set<Pid> readers = Those(file, [](Holder h) { return !procfs::IsWritable(h.pid, h.fd); });
    if (!readers.contains(waiter)) return readers;
    if (writers.contains(waiter)) writers.merge(readers);
    return writers;
  }

  template <typename Predicate>
  std::set<Pid> Those(const std::string& file, const Predicate& matches) {
    if (holders_.empty()) {
      for (const pb::Process& process : snapshot_.processes()) {
        for (const auto& [fd, name] : procfs::OpenFiles(process.pid())) {
          holders_[ValidUtf8(name)].push_back({process.pid(), fd});
        }
      }
    }
    std::set<Pid> pids;
    for (const Holder holder : holders_[file]) {
      if (matches(holder)) pids.insert(holder.pid);
    }
    return pids;
  }

  const pb::Snapshot& snapshot_;
  std::map<std::string, std::vector<Holder>> holders_;  // Read when first needed.
};

}  // namespace

void LinkWaits(pb::Snapshot& snapshot) {
  Linker linker(snapshot);
  for (pb::Process& process : *snapshot.mutable_processes()) {
    for (pb::Thread& thread : *process.mutable_threads()) {
      if (thread.has_wait()) linker.Link(process.pid(), *thread.mutable_wait());
    }
  }
}

}  // namespace torchdog
