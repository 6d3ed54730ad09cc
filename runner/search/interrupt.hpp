#pragma once

namespace kernlaw {

/// From now on the first SIGINT, SIGTERM or SIGHUP only sets a flag, so that a run can end with a report.
/// A second one ends the program at once.
void catch_interrupts();
bool interrupted();

}  // namespace kernlaw
