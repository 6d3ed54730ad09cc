// The tiles and panels of other machines, run on the targets of this one.
#include "impl/traversal/product_tiling.hpp"

#include "fixture.hpp"

namespace kernlaw::impl {
namespace {

TEST(ProductTiling, FitsTheRegistersAndTheCaches) {
  constexpr Registers avx2{16, 8}, avx512{32, 16}, neon{32, 4};
  EXPECT_EQ(tiling_for(avx2, {32 << 10, 512 << 10}), (ProductTiling{false, 256, 256}));
  EXPECT_EQ(tiling_for(avx2, {32 << 10, 256 << 10}), (ProductTiling{false, 256, 128}));
  EXPECT_EQ(tiling_for(avx512, {48 << 10, 1280 << 10}), (ProductTiling{true, 256, 512}));
  EXPECT_EQ(tiling_for(avx512, {32 << 10, 1 << 20}), (ProductTiling{true, 128, 1024}));
  EXPECT_EQ(tiling_for(neon, {128 << 10, 16 << 20}), (ProductTiling{true, 256, 1024}));
  EXPECT_EQ(tiling_for(avx512, {1, 1}), (ProductTiling{true, 64, 64}));
}

/// Matrices whose mantissas are full, so that the order of additions shows.
class Matrices {
 public:
  enum class Order : std::uint8_t { rows, columns, stepped_and_reversed };

  Matrices(Index rows, Index columns, Order order, Element element) {
    Tensor tensor{{2, rows, columns}, std::vector<Word>(2 * rows * columns)};
    std::mt19937 random(rows * columns);
    for (Word& cell : tensor.cells) cell = cut_to(one | (random() & (sign_bit | 0x7fffff)), element);
    if (order == Order::columns) tensor.layout.axes[1].depth = 1;
    if (order == Order::stepped_and_reversed) tensor.layout.axes = {{{}, {.step = -1}, {.step = 2}}};
    const Placement placed = placement(tensor);
    const Index bytes = dtype_of(element).bytes;
    memory_.resize(placed.span * bytes);
    view_ = view_at(&memory_[placed.origin * bytes], tensor.shape, placed.strides, element);
    write(view_, tensor.cells);
  }

  const View& view() const { return view_; }
  /// With the gaps between its cells.
  const std::vector<std::byte>& memory() const { return memory_; }

 private:
  std::vector<std::byte> memory_;
  View view_;
};

class EveryTiling : public EveryTarget {
  void TearDown() override {
    force_product_tiling(std::nullopt);
    EveryTarget::TearDown();
  }
};

// The laws hold this machine's tiling to the specification.
TEST_P(EveryTiling, GivesTheSameBits) {
  constexpr std::array<ProductTiling, 5> tilings{
      {{false, 64, 64}, {true, 64, 128}, {true, 128, 1024}, {true, 256, 512}, {false, 256, 1024}}};
  // Rows, depth and columns, on both sides of a tall tile, of the least product that has one, and of the
  // panels.
  constexpr std::array<std::array<Index, 3>, 9> sizes{{{13, 63, 160},
                                                       {13, 64, 160},
                                                       {23, 129, 127},
                                                       {24, 129, 128},
                                                       {25, 257, 129},
                                                       {36, 321, 147},
                                                       {11, 130, 200},
                                                       {29, 70, 1093},
                                                       {277, 65, 261}}};
  for (const auto& [rows, depth, columns] : sizes) {
    for (Index round = 0; round < 9; ++round) {
      const Element element = bit_exact_dtypes[below(2) * (1 + below(2))];
      const auto order = [](Index number) { return static_cast<Matrices::Order>(number); };
      const Matrices x(rows, depth, order(round % 3), element);
      const Matrices y(depth, columns, order(round / 3), element);
      const Matrices::Order of_result = order(below(2) * below(3));
      const auto product = [&](const std::optional<ProductTiling>& tiling) {
        force_product_tiling(tiling);
        const Matrices out(x.view().shape[1], y.view().shape[2], of_result, element);
        EXPECT_FALSE(bmm(x.view(), y.view(), out.view()));
        return out.memory();
      };
      const std::vector<std::byte> expected = product(std::nullopt);
      for (const ProductTiling& tiling : tilings) {
        ASSERT_TRUE(product(tiling) == expected) << rows << " x " << depth << " x " << columns << ", round "
                                                 << round << ", tiling " << &tiling - tilings.data();
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Impl, EveryTiling,
                         testing::Combine(testing::ValuesIn(simd_targets()), testing::Values(1, 2)));

}  // namespace
}  // namespace kernlaw::impl
