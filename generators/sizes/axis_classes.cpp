#include "generators/sizes/axis_classes.hpp"

#include <fmt/format.h>

namespace kernlaw::gen {
namespace {

constexpr unsigned highest_odd_power = 17;

/// Where no extent is odd, the class keeps its part of the scale.
AxisClass odd_class(unsigned power, const ExtentRange& range) {
  const Index octave = Index{1} << power;
  AxisClass odd{fmt::format("{} past {}", range.factor % 2 == 0 ? "just" : "odd,", octave),
                AxisClass::Sort::odd};
  for (const Index extent :
       {octave + 1, octave + 3, octave + octave / 8 + 5, octave + octave / 2 + 1, 2 * octave - 1}) {
    const Index taken =
        range.rounded(extent) + (range.rounded(extent) % 2 == 0 ? range.factor % 2 * range.factor : 0);
    if (taken > octave && taken < 2 * octave) odd.extents.push_back(taken);
  }
  std::ranges::sort(odd.extents);
  return odd;
}

}  // namespace

std::vector<AxisClass> axis_classes(const ExtentRange& range, bool has_widths) {
  using enum AxisClass::Sort;
  std::vector<AxisClass> classes{
      {"a decoding batch", decoding, {12, 20, 28, 44, 52, 60}},
      {"aligned and ragged", aligned, {24, 40, 48, 72, 112, 136, 160, 200}},
      {"aligned and ragged, past 256", aligned, {264, 400, 520, 1000, 1040, 2056}},
      {"a small model's width", model, {384, 512, 768, 1024, 1280, 1536, 1600, 2048}},
      {"a large model's width", model, {2560, 3072, 4096, 5120, 7168, 8192, 11008, 14336}},
      {"a vocabulary", model, {32000, 32768, 50257, 65536, 128256}},
  };
  for (Index extent = 1; extent <= 8; ++extent) classes.push_back({std::to_string(extent), few, {extent}});
  for (const Index extent : {16, 32, 64, 80, 96, 128, 192, 256})
    classes.push_back({std::to_string(extent), usual, {extent}});
  for (const Index extent : {512, 768, 1024, 2048, 4096, 5120, 7168, 8192, 14336, 32000, 128256}) {
    if (has_widths) classes.push_back({std::to_string(extent), width, {extent}});
  }
  for (unsigned power = 3; power <= highest_odd_power; ++power) classes.push_back(odd_class(power, range));

  for (AxisClass& one : classes)
    std::erase_if(one.extents, [&](Index extent) { return !range.holds(extent); });
  std::erase_if(classes, [](const AxisClass& one) { return one.extents.empty(); });
  std::ranges::stable_sort(classes, {}, [](const AxisClass& one) { return one.extents.front(); });
  // An axis that is held to some other extent still meets the classes of the rest.
  if (const Index least = range.least_with_cells(); classes.empty() && range.holds(least))
    classes.push_back({std::to_string(least), few, {least}});
  return classes;
}

}  // namespace kernlaw::gen
