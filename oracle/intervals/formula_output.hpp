// The Output of one result of a formula. That of a reference is built on it.
#pragma once

#include "oracle/intervals/cell_judge.hpp"

namespace kernlaw::oracle::intervals {

class IntervalOutput : public Output {
 public:
  /// `tiers` may be null only with `recorded`, which must outlive the output.
  IntervalOutput(const Shape& shape, std::shared_ptr<Tiers> tiers, std::size_t definition,
                 const RecordedCells* recorded = nullptr)
      : Output(shape), tiers_(std::move(tiers)), definition_(definition), recorded_(recorded) {}

  Index terms_per_cell() const override;
  Tensor reference() const override;
  Word reference_at(Index position) const override;
  bool accepts(Index position, Word answer, Freedoms allowed) const override;
  bool is_plainly_wrong(Index position, Word answer, Freedoms allowed) const override;
  WrongCells wrong_cells(const Tensor& answer, Freedoms allowed, Search search) const override;
  bool is_blunt_at(const std::vector<Index>& positions, const Tensor& answer, double scale,
                   Freedoms allowed) const override;
  std::string describe_permitted(Index position, Freedoms allowed) const override;
  std::vector<WordRange> accepted_ranges(Index position, Word seen, Freedoms allowed) const override;
  Freedoms relevant_freedoms() const override;
  bool is_copy() const override { return false; }
  void confirm() const override;

 protected:
  CellJudge judge_under(Freedoms allowed) const {
    return {tiers_.get(), definition_, *this, recorded_, allowed};
  }

  /// A reference's output gives these up if they prove wrong.
  mutable std::shared_ptr<Tiers> tiers_;
  const std::size_t definition_;

 private:
  const RecordedCells* const recorded_;
  mutable std::vector<Word> true_values_;
};

/// The freedoms that act on this op in particular. `half-steps` and `flush` act on all alike.
Freedoms freedoms_acting_on(const formulas::Node& node);

}  // namespace kernlaw::oracle::intervals
