// The classes of size that a matrix product must reach.
#pragma once

#include <array>
#include <string_view>

#include "generators/sizes/size_target.hpp"

namespace kernlaw::gen {

/// Which side of a product gets which length.
enum class SideOrder : std::uint8_t { shuffled, each_rotation };

/// A class of size for a matrix product.
struct ProductClass {
  struct Cases {
    /// {0} to {2} are the names of the sides that get `lengths`, and {3} to {5} are the lengths in the order
    /// of the axes. Without a name there are no cases.
    std::string_view name;
    /// The extent of the batch axes. In a formula, the most that each other axis gets.
    Index batch = 1;
    Index count = 1;
  };
  std::array<Index, 3> lengths;
  /// The sides have just these lengths. Otherwise those over 1 are ragged.
  bool is_exact = false;
  SideOrder order = SideOrder::shuffled;
  Index first_round = 0;
  Cases bit_exact;
  /// A formula is slower to judge, and leaves out the costliest classes.
  Cases formula;
};

inline constexpr std::string_view exact_sides = "sides of {3}, {4} and {5}";
inline constexpr std::array<ProductClass, 17> product_classes{{
    {.lengths = {128, 160, 260},
     .bit_exact = {"a batch with each side past 128", 3, 4},
     .formula = {"{0}, {1} and {2} past 128", 3, 3}},
    {.lengths = {256, 290, 320}, .bit_exact = {"a batch with each side past 256", 2}},
    {.lengths = {512, 540, 570},
     .bit_exact = {"three unequal, ragged sides past 512", 1, 4},
     .formula = {"{0}, {1} and {2} past 512", 1, 3}},
    {.lengths = {1024, 1050, 1080}, .bit_exact = {"three unequal, ragged sides past 1,024"}},
    {.lengths = {2048, 2100, 2150},
     .first_round = 1,
     .bit_exact = {"three unequal, ragged sides past 2,048"}},
    {.lengths = {4096, 260, 390},
     .order = SideOrder::each_rotation,
     .bit_exact = {"{0} past 4,096 and the other sides past 256"}},
    {.lengths = {32, 2048, 2080},
     .order = SideOrder::each_rotation,
     .bit_exact = {"both sides but {0} past 2,048"},
     .formula = {"{1} and {2} past 2,048, and {0} past 32"}},
    {.lengths = {1, 520, 1030},
     .order = SideOrder::each_rotation,
     .bit_exact = {"{0} of 1 and the other sides past 512", 1, 2},
     .formula = {"{0} of 1, and {1} and {2} past 512", 2}},
    {.lengths = {64, 1024, 1024},
     .is_exact = true,
     .order = SideOrder::each_rotation,
     .formula = {"{0} of 64, and {1} and {2} of 1,024", 2}},
    {.lengths = {2048, 512, 256},
     .is_exact = true,
     .order = SideOrder::each_rotation,
     .bit_exact = {exact_sides}},
    {.lengths = {64, 64, 64}, .is_exact = true, .bit_exact = {exact_sides, 4}},
    {.lengths = {128, 128, 128}, .is_exact = true, .bit_exact = {exact_sides, 4}},
    {.lengths = {256, 256, 256}, .is_exact = true, .bit_exact = {exact_sides}},
    {.lengths = {512, 512, 512}, .is_exact = true, .bit_exact = {exact_sides}},
    {.lengths = {1000, 1000, 1000}, .is_exact = true, .bit_exact = {exact_sides}},
    {.lengths = {1024, 1024, 1024}, .is_exact = true, .bit_exact = {exact_sides}},
    {.lengths = {2048, 2048, 2048}, .is_exact = true, .first_round = 1, .bit_exact = {exact_sides}},
}};

}  // namespace kernlaw::gen
