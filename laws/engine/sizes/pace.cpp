#include "laws/engine/sizes/pace.hpp"

namespace kernlaw {
namespace {

constexpr double seconds_for_a_call = 0.01;
constexpr double seconds_for_a_cell = 2e-7;
constexpr double seconds_for_a_multiply_add = 4e-9;
/// In timeouts. With this much excess a subject is an interpreter, and with that much the covering ends.
constexpr double excess_of_an_interpreter = 0.2;
constexpr double most_excess_in_a_covering = 3;
/// A subject's time may grow faster than the size of its cases, so only the latest timings count.
constexpr std::size_t latest_timings = 24;

/// A bound, if the time is at most in proportion to each extent. An interpreter's may go by the rows alone.
double times_as_long(const gen::Extents& extents, const gen::Extents& other) {
  if (extents.size() != other.size()) return static_cast<double>(gen::volume(extents));
  double times = 1;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    times *= std::max(1.0, static_cast<double>(extents[axis]) / static_cast<double>(other[axis]));
  return times;
}

}  // namespace

SizePace::Timed SizePace::measured(const gen::PlannedCase& planned, double seconds) const {
  return {&planned.extents, static_cast<double>(geometry_.cells(planned.extents)),
          static_cast<double>(geometry_.steps(planned.extents)), seconds};
}

bool SizePace::is_too_slow(const gen::PlannedCase& planned) const {
  if (gen::is_users_shape(planned.target.size_class)) return false;
  const Timed next = measured(planned, 0);
  const std::lock_guard lock(mutex_);
  if (!planned.target.levels.empty() && excess_ > most_excess_in_a_covering * timeout_) return true;
  const bool is_interpreted = excess_ > excess_of_an_interpreter * timeout_;
  // Each timed case gives an estimate. Compiling and a busy machine only add time, so the least is the best.
  // It must fit in half of the timeout, since it is rough and a timeout counts as a hang.
  const auto is_soon_enough = [&](const Timed& earlier) {
    const double times = is_interpreted
                             ? times_as_long(planned.extents, *earlier.extents)
                             : std::max({1.0, next.cells / earlier.cells, next.steps / earlier.steps});
    return earlier.seconds * times < timeout_ / 2;
  };
  const std::size_t count = is_interpreted ? timed_.size() : std::min(timed_.size(), latest_timings);
  return count > 0 &&
         std::none_of(timed_.rbegin(), timed_.rbegin() + static_cast<std::ptrdiff_t>(count), is_soon_enough);
}

void SizePace::note(const gen::PlannedCase& planned, double seconds, bool may_have_compiled) {
  const Timed timed = measured(planned, seconds);
  const double usual = seconds_for_a_call +
                       std::max(seconds_for_a_cell * timed.cells, seconds_for_a_multiply_add * timed.steps);
  const std::lock_guard lock(mutex_);
  if (may_have_compiled && seconds > usual) return;
  timed_.push_back(timed);
  excess_ += std::max(0.0, seconds - usual);
}

}  // namespace kernlaw
