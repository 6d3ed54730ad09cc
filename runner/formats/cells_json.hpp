// A tensor's cells, and positions among them, in JSON. Long lists are packed.
#pragma once

#include "runner/formats/json.hpp"

namespace kernlaw {

void add_cells(Json& json, const Tensor& tensor);
/// The positions are distinct and in order.
Json positions_json(const std::vector<Index>& positions);

// These throw InputError.
Word word_from_json(const Json& json, std::string_view what, Element dtype = Element::float32);
/// Fills a tensor that has its shape.
void read_cells(const Json& json, std::string_view what, Tensor& tensor);
/// `cells` is the size of the tensor that the positions are in.
std::vector<Index> positions_from_json(const Json& json, std::string_view what, Index cells);

}  // namespace kernlaw
