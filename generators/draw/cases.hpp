// A family of cases, and the RapidCheck generator of them.
#pragma once

#include <rapidcheck/Gen.h>

#include <memory>

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

/// Null where the scope admits no case.
using Case = std::shared_ptr<const Call>;

/// RapidCheck's size is the number of the case, which decides its Size and whether it is enumerated.
/// Every case and every shrink meets `premise` and `admitted`. Drawn cases meet the premise by
/// construction, and one that does not is an error; `admitted` is the subject's choice, met by drawing again.
rc::Gen<Case> cases(const Family& family, const Scope& scope, const Predicate& premise,
                    const Predicate& admitted);

/// The number of one of the first large cases.
Index large_case_number(Index turn);

/// Two in three of a law's first cases may follow a script, so that a short run has tried the most telling
/// values. This gives the number to draw in place of `number`.
Index with_opening(Index number);

/// A case with all its structural shrinks, whatever premise they break.
rc::Shrinkable<Case> shrinkable(const Call& call);

}  // namespace kernlaw::gen
