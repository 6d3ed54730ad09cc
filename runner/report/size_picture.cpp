#include <fmt/ranges.h>

#include "core/text.hpp"
#include "runner/report/figures.hpp"
#include "runner/report/markup.hpp"

namespace kernlaw {
namespace {

/// In pixels.
constexpr unsigned bin_size = 6;
constexpr unsigned plot_size = ExtentMap::bins * bin_size;
constexpr unsigned label_width = 46;
constexpr std::array<std::pair<unsigned, std::string_view>, 5> ticks{
    {{0, "1"}, {6, "64"}, {12, "4K"}, {18, "256K"}, {24, "16M"}}};

/// One bar for each run of reached bins.
std::string bars(std::uint64_t reached, std::size_t top, unsigned height, unsigned left = label_width) {
  std::string path;
  for (unsigned bin = 0; bin < 64 && reached >> bin != 0;) {
    bin += std::countr_zero(reached >> bin);
    const unsigned length = std::countr_one(reached >> bin);
    path += fmt::format("M{0} {1}h{2}v{3}h-{2}z", left + bin * bin_size, top, length * bin_size, height);
    bin += length;
  }
  return path;
}

std::string plot(unsigned height, const std::string& path, std::string labels, const std::string& caption) {
  for (const auto& [bin, text] : ticks)
    labels += fmt::format("<text x={} y={}>{}</text>", label_width + bin * bin_size, height + 12, text);
  return fmt::format(
      "<figure><svg width={} height={} role=img><rect x={} width={} height={} /><path "
      "d=\"{}\"/>{}</svg><figcaption>{}</figcaption></figure>",
      label_width + plot_size + 16, height + 16, label_width, plot_size, height, path, labels,
      escaped(caption));
}

std::string row_label(unsigned baseline, std::string_view text) {
  return fmt::format("<text class=row-label x={} y={}>{}</text>", label_width - 3, baseline, escaped(text));
}

std::string axes_plot(const ExtentMap& extents, const Axes& names) {
  constexpr unsigned row_height = 14;
  std::string path;
  std::string labels;
  for (unsigned axis = 0; axis < names.size(); ++axis) {
    path += bars(extents.along(axis) & ((1U << ExtentMap::bins) - 1), axis * row_height + 2, row_height - 4);
    labels += row_label(axis * row_height + 11, names[axis]);
  }
  return plot(names.size() * row_height, path, labels, "Each axis alone");
}

std::string pair_plot(const ExtentMap& extents, const Axes& names, std::size_t i, std::size_t j) {
  std::string path;
  for (unsigned bin = 0; bin < ExtentMap::bins; ++bin)
    path += bars(extents.row(i, j, bin) & ((1U << ExtentMap::bins) - 1), plot_size - (bin + 1) * bin_size,
                 bin_size);
  std::string labels;
  for (const auto& [bin, text] : ticks) labels += row_label(plot_size - bin * bin_size, text);
  return plot(plot_size, path, labels, fmt::format("{} (up) with {} (across)", names[i], names[j]));
}

/// A square for each pair of classes in the set, with those of factor i upwards.
std::string squares(const gen::PairSet& pairs, std::size_t i, std::size_t rows, std::size_t j) {
  std::string path;
  for (unsigned a = 0; a < rows; ++a)
    path += bars(pairs.row(i, a, j), (rows - 1 - a) * bin_size, bin_size, 0);
  return path;
}

std::string pairs_picture(const gen::PairMap& pairs) {
  if (pairs.factors.empty()) return "";
  std::string html = fmt::format(
      "<details><summary class=soft>Pairs of classes met: {} of the {} that a full run has</summary>"
      "<p>A dark square was met, and a pale one was due. The rest are past the limits or the budget.<div "
      "class=sizes>",
      pairs.met.count(), pairs.due.count());
  for (std::size_t j = 0; j < pairs.factors.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const std::size_t rows = pairs.factors[i].classes.size();
      html += fmt::format(
          "<figure><svg width={0} height={1} role=img><rect width={0} height={1} /><path opacity=0.25 "
          "d=\"{2}\"/>"
          "<path d=\"{3}\"/></svg><figcaption>{4} (up) with {5} (across)</figcaption></figure>",
          pairs.factors[j].classes.size() * bin_size, rows * bin_size, squares(pairs.due, i, rows, j),
          squares(pairs.met, i, rows, j), escaped(pairs.factors[i].name), escaped(pairs.factors[j].name));
    }
  }
  html += "</div>";
  for (const gen::Factor& factor : pairs.factors)
    html += fmt::format("<p class=soft>The classes of {}: {}.", escaped(factor.name),
                        escaped(join(factor.classes, "; ")));
  return html + "</details>";
}

}  // namespace

std::string size_picture(const LawResult& result) {
  const Tally& tally = result.tally;
  if (tally.extents.rows.empty() || result.law->sizes != gen::SizeDepth::all) return {};
  const Axes names = gen::Geometry(*result.law->cases.operation).axis_names();
  std::string html =
      fmt::format("<p>Extents reached, by powers of two. The largest case was {}.<div class=sizes>{}",
                  tally.largest, axes_plot(tally.extents, names));
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (std::size_t j = i + 1; j < names.size(); ++j) html += pair_plot(tally.extents, names, i, j);
  }
  html += "</div>" + pairs_picture(tally.sizes.pairs);
  constexpr std::array<std::string_view, size_state_names.size()> phrases{"outside its limits",
                                                                          "not tried, for want of addresses",
                                                                          "not tried",
                                                                          "not tried, as too slow",
                                                                          "declined",
                                                                          "blunt",
                                                                          "reached"};
  for (std::size_t state = phrases.size(); state-- > 0;) {
    const std::vector<std::string> classes = tally.sizes.classes_that_are(static_cast<SizeState>(state));
    if (classes.empty()) continue;
    html += fmt::format("<details><summary class=soft>Classes of size {}: {}</summary>{}</details>",
                        phrases[state], classes.size(), escaped(join(classes, "; ")));
  }
  return html;
}

}  // namespace kernlaw
