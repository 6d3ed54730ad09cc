// The output of a bit-exact operation, which states an expression for each cell.
#pragma once

#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/bit_exact/models/bulk.hpp"

namespace kernlaw::oracle {

class BitExactOutput : public Output {
 public:
  BitExactOutput(const Shape& extents, Index terms) : Output(extents), terms_(terms) {}

  /// Sets `cell` to the expression at `at`. `cell` must be new, or last set by this output.
  virtual void state_cell(const Shape& at, CellExpr& cell) const = 0;
  /// Whether the output also has a Bulk. If so, all its cells have the same form and number of terms.
  virtual bool has_bulk() const = 0;
  /// Call it only if the output has cells, and they have terms.
  virtual Bulk bulk() const = 0;

  /// Whether the fast judge is used. A small output is quicker with the exact tier alone.
  bool is_judged_in_bulk() const;
  Tensor cells_in(const Arithmetic& arithmetic) const;

  Index terms_per_cell() const final { return terms_; }
  Tensor reference() const final;
  Word reference_at(Index position) const final;
  bool accepts(Index position, Word answer, Freedoms allowed) const final;
  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const final;
  bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double scale,
                   Freedoms allowed) const override;
  std::string describe_permitted(Index position, Freedoms allowed) const final;
  std::vector<WordRange> accepted_ranges(Index position, Word seen, Freedoms allowed) const final;
  Freedoms relevant_freedoms() const final;
  bool is_copy() const final;
  void confirm() const final;

 private:
  CellExpr expr_at(Index position) const;

  Index terms_;
};

}  // namespace kernlaw::oracle
