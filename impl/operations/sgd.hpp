// The SGD document's inner definitions. A tape is oldest first, and its last entry stands for id count - 1.
#pragma once

#include "kernlaw/impl.hpp"

namespace kernlaw::impl {

Refused rate_refusal(float lr);
Refused leaf_refusal(const TapeEntry& entry);
Refused refusal_at(std::span<const TapeEntry> tape, Index count, Index id);
Refused params_refusal(std::span<const TapeEntry> tape, Index count, std::span<const Index> params);

Refused descend_cells(const View& p, const ConstView& g, float lr);
/// Updates tape[place].
Refused descend(std::span<TapeEntry> tape, std::size_t place, float lr, const Room& room);
Refused descend_at(std::span<TapeEntry> tape, float lr, Index count, Index id, const Room& room);
Refused descend_all(std::span<TapeEntry> tape, float lr, Index count, std::span<const Index> params,
                    const Room& room);

}  // namespace kernlaw::impl
