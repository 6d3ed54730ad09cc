// Ending a run early, with a report.
#pragma once

#include <functional>
#include <thread>

namespace kernlaw {

/// From now on the first SIGINT, SIGTERM or SIGHUP only sets a flag, so that a run can end with a report.
/// A second one ends the program at once.
void catch_interrupts();
bool interrupted();

/// For a run that is told to stop and does not, as when it is judging a large case or a call hangs. The
/// thread calls `give_up` a moment after `is_told_to_stop` first holds, unless it is destroyed before then.
std::jthread watch_for_stop(std::function<bool()> is_told_to_stop, std::function<void()> give_up);

}  // namespace kernlaw
