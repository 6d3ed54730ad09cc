#include <fmt/format.h>

#include "core/text.hpp"
#include "runner/report/figures.hpp"
#include "runner/report/markup.hpp"

namespace kernlaw {
namespace {

/// One side of the map. A bin is a power of two of cells long, so that a kernel's tiles line up with it.
struct MapSide {
  MapSide(Index length, Index most_bins)
      : cells(length),
        bin(std::bit_ceil((length + most_bins - 1) / most_bins)),
        bins((length + bin - 1) / bin) {}

  Index cells_in(Index which) const { return std::min(bin, cells - which * bin); }

  Index cells;
  Index bin;
  Index bins;
};

/// The classes of style.css for a bin with none, under a quarter, more, and all of its cells wrong.
constexpr std::array<std::string_view, 4> map_shades{"", "few", "many", "all"};

std::size_t shade_of(Index wrong, Index cells) {
  if (wrong == 0) return 0;
  if (wrong == cells) return 3;
  return 4 * wrong < cells ? 1 : 2;
}

/// One path for each shade, in which a bin is a unit square.
std::string shaded_bins(const std::vector<Index>& wrong, const MapSide& down, const MapSide& across) {
  std::vector<Index> counts(down.bins * across.bins);
  for (const Index position : wrong)
    ++counts[position / across.cells / down.bin * across.bins + position % across.cells / across.bin];
  std::array<std::string, map_shades.size()> paths;
  for (Index y = 0; y < down.bins; ++y) {
    const auto shade_at = [&](Index x) {
      return shade_of(counts[y * across.bins + x], down.cells_in(y) * across.cells_in(x));
    };
    for (Index x = 0, end = 0; x < across.bins; x = end) {
      while (end < across.bins && shade_at(end) == shade_at(x)) ++end;
      paths.at(shade_at(x)) += fmt::format("M{0} {1}h{2}v1h-{2}z", x, y, end - x);
    }
  }
  std::string svg;
  for (std::size_t shade = 1; shade < paths.size(); ++shade) {
    if (!paths.at(shade).empty())
      svg += fmt::format(R"(<path class="{}" d="{}"/>)", map_shades.at(shade), paths.at(shade));
  }
  return svg;
}

/// Lines between a few stacked matrices.
std::string matrix_borders(Index matrices, const MapSide& down, const MapSide& across) {
  constexpr Index most_matrices = 16;
  if (matrices == 1 || matrices > most_matrices) return {};
  std::string path;
  for (Index matrix = 1; matrix < matrices; ++matrix) {
    const Index row = down.cells / matrices * matrix;
    path +=
        fmt::format("M0 {:.2f}h{}", static_cast<double>(row) / static_cast<double>(down.bin), across.bins);
  }
  return fmt::format(R"(<path class="border" d="{}"/>)", path);
}

}  // namespace

std::string wrong_map_html(const Mismatch& mismatch) {
  constexpr Index longest_pixels = 320;
  constexpr Index shortest_pixels = 40;
  constexpr Index most_bins = 80;
  const Shape& shape = mismatch.actual.shape;
  const MapSide across(shape.back(), most_bins);
  const MapSide down(cell_count(shape) / shape.back(), most_bins);
  const Index matrices = shape.size() < 2 ? 1 : down.cells / shape[shape.size() - 2];
  const auto pixels = [&](const MapSide& side) {
    return std::max(shortest_pixels, longest_pixels * side.bins / std::max(down.bins, across.bins));
  };
  const std::string title = fmt::format("the wrong cells of {} {}", escaped(mismatch.tensor), show(shape));
  std::string html = fmt::format(
      "<figure class=map><figcaption>{}{}</figcaption><div class=plot><div class=across><span>0</span>"
      "<span>{}</span></div><div class=down><span>0</span><span>{}</span></div>",
      title, matrices > 1 ? fmt::format(", with its {} matrices stacked", matrices) : "",
      across.cells > 1 ? std::to_string(across.cells - 1) : "",
      down.cells > 1 ? std::to_string(down.cells - 1) : "");
  html += fmt::format(
      R"(<svg role="img" aria-label="{}" width="{}" height="{}" viewBox="0 0 {} {}" preserveAspectRatio="none">)",
      title, pixels(across), pixels(down), across.bins, down.bins);
  html += shaded_bins(mismatch.wrong, down, across) + matrix_borders(matrices, down, across) + "</svg></div>";
  return html +
         fmt::format(
             "<p class=soft>Wrong in a block of {} &times; {} cells: <i class=few></i> under a quarter "
             "<i class=many></i> more <i class=all></i> all</p></figure>",
             down.bin, across.bin);
}

}  // namespace kernlaw
