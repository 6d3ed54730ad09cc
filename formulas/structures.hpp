// The index structures: indices, offsets and lengths. This says which are valid, and generators/ draws them.
#pragma once

#include "formulas/sizes.hpp"

namespace kernlaw::formulas {

/// Adds what the extents must be for each structure to have any valid cells.
void add_requirements_of_structures(Program& program);

/// The least and the largest value of the parameter's cells, besides that of its `or`.
Bounds bounds_of_structure(const Program& program, std::size_t parameter, const Sizes& sizes);

/// Says at which position the tensor first breaks the parameter's structure. Nothing if it does not.
std::optional<std::string> breach_of_structure(const Program& program, std::size_t parameter,
                                               const Tensor& tensor, const Sizes& sizes);

/// Changes as few cells as it can, so that the tensor has its structure again after an axis was cut.
void mend_structure(const Program& program, std::size_t parameter, Tensor& tensor, const Sizes& sizes);

/// The last sequence that starts at the position or before it, or else the first.
std::int64_t segment_at(const Tensor& offsets, double position);

}  // namespace kernlaw::formulas
