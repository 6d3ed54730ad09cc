#include "laws/memory/guards.hpp"

#include <cwchar>

namespace kernlaw {
namespace {

// The C library fills and searches wide characters with the widest vectors that the machine has.
static_assert(sizeof(wchar_t) == sizeof(Word));

/// Fills the bytes from `first` to `end`, if there are any.
void fill_bytes(std::byte* base, Index first, Index end, Word word, Element dtype) {
  if (first >= end) return;
  Word pattern = bits_from_word(word, dtype);
  for (Index width = 8 * dtype_of(dtype).bytes; width < 32; width *= 2) pattern |= pattern << width;
  const auto pattern_bytes = std::bit_cast<std::array<std::byte, sizeof(Word)>>(pattern);
  // The cells at either end may share a word with some that are not ours to fill.
  for (; first < end && first % sizeof(Word) != 0; ++first) base[first] = pattern_bytes[first % sizeof(Word)];
  for (; first < end && end % sizeof(Word) != 0; --end)
    base[end - 1] = pattern_bytes[(end - 1) % sizeof(Word)];
  std::wmemset(reinterpret_cast<wchar_t*>(base) + first / sizeof(Word), std::bit_cast<wchar_t>(pattern),
               (end - first) / sizeof(Word));
}

}  // namespace

void fill_guards(const BufferPlan& plan, std::byte* base, std::span<const CellRange> ranges) {
  const auto fill = [&](CellRange within, Word word, Element dtype) {
    for (const CellRange range : ranges) {
      fill_bytes(base, plan.bytes_of(std::max(range.first, within.first)),
                 plan.bytes_of(std::min(range.end(), within.end())), word, dtype);
    }
  };
  const Sentinels sentinels = sentinels_of(plan.unit);
  fill({0, plan.results_from}, sentinels.guard, plan.unit);
  fill({plan.results_from, plan.size - plan.results_from}, sentinels.result_guard, plan.unit);
  // Read as a float of another type, the unit's guard may be a number, which a mask of 0 would hide. So such
  // a tensor gets guards of its own type, half way to its neighbours.
  for (const Position& position : plan.positions) {
    if (position.dtype == plan.unit) continue;
    // A pattern has 32 bits.
    const Element dtype = dtype_of(position.dtype).bytes > sizeof(Word) ? Element::int32 : position.dtype;
    const Sentinels own = sentinels_of(dtype);
    fill(position.territory, position.origin >= plan.results_from ? own.result_guard : own.guard, dtype);
  }
}

void fill_poison(const BufferPlan& plan, std::byte* base, const Position& position, const View& result) {
  const Index cells = cell_count(result.shape);
  const Word poison = sentinels_of(result.element).poison;
  const Index bytes = dtype_of(result.element).bytes;
  if (plan.bytes_of(position.reach.count) != cells * bytes || bytes > sizeof(Word))
    return write(result, std::vector<Word>(cells, poison));
  fill_bytes(base, plan.bytes_of(position.reach.first), plan.bytes_of(position.reach.end()), poison,
             result.element);
}

void mark_unwritten(const Call& call, Tensor& result) {
  if (result.element == accumulator_dtype || !has_own_poison(result.element)) return;
  const Word poison = sentinels_of(result.element).poison;
  const auto holds_poison = [poison](const Tensor& tensor) {
    const auto* cells = reinterpret_cast<const wchar_t*>(tensor.cells.data());
    return !tensor.cells.empty() &&
           std::wmemchr(cells, std::bit_cast<wchar_t>(poison), tensor.cells.size()) != nullptr;
  };
  if (!holds_poison(result)) return;
  bool is_an_input = false;
  for_each_tensor(call, [&](const Tensor& input, bool) { is_an_input = is_an_input || holds_poison(input); });
  if (!is_an_input) std::ranges::replace(result.cells, poison, poison_word);
}

}  // namespace kernlaw
