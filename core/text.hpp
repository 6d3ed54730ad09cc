// Values and names as people read them.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// The names of the LayoutTraits, lowest bit first.
inline constexpr std::array<std::string_view, 7> layout_names{"offset",    "permuted", "stepped", "reversed",
                                                              "broadcast", "aliased",  "padded"};

/// "0x3dcccccd", or the 16 bits of a cell of that type. An int64 is in decimal.
std::string hex(Word word, Element element = Element::float32);
/// The shortest decimal that gives the word back: "0.1", "-0", "inf", "nan".
std::string decimal(Word word);
/// "0.1 (0x3dcccccd)".
std::string show_word(Word word, Element element = Element::float32);
/// "[2, 3]".
std::string show(const Shape& shape);
/// The shape, the strides and offset unless they are plain, and the first cells.
std::string show(const Tensor& tensor);
/// The operation's name and a line for each argument.
std::string show(const Call& call);

/// A phrase for each limit that is declared.
std::vector<std::string> describe(const Limits& limits);

/// "1 class", "2 classes".
std::string counted(Index count, std::string_view one, std::string_view many);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// "unknown law 'x'; did you mean 'y'?" If no name is near, it lists the names, unless there are many.
std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& known);

/// The same for an axis that none of these operations has.
std::string unknown_axis(std::string_view axis, const std::vector<const Signature*>& signatures);

}  // namespace kernlaw
