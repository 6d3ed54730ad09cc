// A kernel that can be called in several ways, such as with `out` and without, gets each call in all of them.
// So a case need not say which, and shrinks and replays as any other does.
#include <bit>

#include "core/layout.hpp"
#include "laws/engine/probe.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {
namespace {

bool have_same_bits(const Outcome& a, const Outcome& b) {
  return a.refusal == b.refusal && a.numbers == b.numbers && a.tensors == b.tensors;
}

/// Any number that depends on the call alone, and varies even where the shapes are fixed.
std::size_t lot_of(const Call& call) {
  std::size_t lot = 0;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    for (std::size_t i = 0; i < std::min<std::size_t>(tensor.cells.size(), 64); ++i)
      lot += std::popcount(tensor.cells[i]);
  });
  return lot;
}

}  // namespace

Probe::Badness Probe::badness_of(const Record& record, const Outcome& answer) const {
  // The record's own comparison is left fresh for the law.
  Comparison comparison(record.call, record.model, answer);
  if (!comparison.first_kind(allowed_)) return Badness::right;
  return comparison.first_kind(all_freedoms) ? Badness::wrong : Badness::explained;
}

Probe::Badness Probe::badness_of(const Record& record) const {
  if (std::holds_alternative<std::unique_ptr<const Failure>>(record.answer)) return Badness::broken;
  return record.comparison ? badness_of(record, std::get<Outcome>(record.answer)) : Badness::unjudged;
}

void Probe::keep_if_worse(Record& record, Outcome other) const {
  const Badness own = badness_of(record, other);
  if (own == Badness::right || own <= badness_of(record)) return;
  record.comparison.reset();
  record.answer = std::move(other);
  record.comparison.emplace(record.call, record.model, std::get<Outcome>(record.answer));
}

void Probe::ask(Record& record) {
  ask(record, 0);
  const auto found = subject_.info().ways.find(record.call.operation);
  if (found == subject_.info().ways.end()) return;
  const std::vector<std::string>& ways = found->second;
  const auto is_broken = [](const Record& one) {
    return std::holds_alternative<std::unique_ptr<const Failure>>(one.answer);
  };
  // Of right answers, a whole case gets those of one way. Its promises of the same bits hold within a way.
  const std::size_t favourite = lot_of(records_.empty() ? record.call : records_.front().call) % ways.size();
  std::size_t kept = 0;
  bool do_ways_differ = is_broken(record);
  for (std::size_t way = 1; way < ways.size() && !is_broken(record); ++way) {
    Record other{Call(record.call)};
    ask(other, way);
    // A way may take only some calls, as a device's side stream does.
    if (record.comparison && !other.comparison && !is_broken(other)) continue;
    if (record.comparison && other.comparison &&
        have_same_bits(std::get<Outcome>(record.answer), std::get<Outcome>(other.answer)))
      continue;
    do_ways_differ = true;
    const Badness so_far = badness_of(record);
    const Badness own = badness_of(other);
    if (own < so_far || (own == so_far && (own != Badness::right || way != favourite))) continue;
    kept = way;
    record.comparison.reset();
    record.answer = std::move(other.answer);
    record.words = std::move(other.words);
    if (other.comparison)
      record.comparison.emplace(record.call, record.model, std::get<Outcome>(record.answer));
  }
  if (do_ways_differ)
    record.words.insert(0, "the kernel was called " + ways[kept] + (record.words.empty() ? "" : "\n"));
}

}  // namespace kernlaw
