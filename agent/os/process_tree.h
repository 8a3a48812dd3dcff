// Finding, ending and explaining the death of processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/duration.h"

namespace torchdog {

using Pid = std::uint32_t;

Pid OwnPid();

// Parents before their children, without `root` itself.
std::vector<Pid> Descendants(Pid root);

// From now on no descendant can leave this process's tree: a daemon becomes our child.
void AdoptOrphans();

// Kills and reaps every descendant of this process. Returns those still there after `patience`.
std::vector<Pid> KillDescendants(Seconds patience);

void Kill(Pid pid);
// A process that has ended but is not yet reaped is not alive.
bool IsAlive(Pid pid);

// How many processes the kernel has killed for want of memory: in our container if it keeps a
// count, else on the whole machine.
std::uint64_t OutOfMemoryKills();

std::string SignalName(int signal);  // "SIGSEGV"

}  // namespace torchdog
