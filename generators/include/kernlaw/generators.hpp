// RapidCheck generators of the inputs that kernlaw's own laws use. Tensors have up to a few thousand cells.
#pragma once

#include <rapidcheck/Gen.h>

#include <iosfwd>

#include "kernlaw/call.hpp"

namespace kernlaw {

std::ostream& operator<<(std::ostream& out, const Tensor& tensor);
std::ostream& operator<<(std::ostream& out, const Call& call);

namespace arbitrary {

/// Ordinary numbers, zeros, subnormals, infinities and NaNs.
rc::Gen<Word> words();

/// Tensors of any shape and layout, empty ones too.
rc::Gen<Tensor> tensors(Element element = Element::float32);
rc::Gen<Tensor> tensors_of(const Shape& shape, Element element = Element::float32);

/// Calls within `limits` that the specification accepts, or refuses. Their shrinks are such calls too.
/// InputError if the operation is unknown or refuses nothing, and from a draw if the limits admit no call.
rc::Gen<Call> valid_calls(std::string_view operation, const Limits& limits = {},
                          Element element = Element::float32);
rc::Gen<Call> invalid_calls(std::string_view operation, const Limits& limits = {},
                            Element element = Element::float32);

}  // namespace arbitrary
}  // namespace kernlaw
