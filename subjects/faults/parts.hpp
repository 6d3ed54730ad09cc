// What faults are built from, so that each is a few lines over a right kernel.
#pragma once

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/word.hpp"
#include "subjects/catalogue.hpp"

namespace kernlaw::faults {

using Faults = std::vector<Fault>;

Faults slice_faults();
Faults sgd_faults();

/// Runs the optimised implementation's kernel.
Reply right(const Invocation& call);

/// The call with one argument replaced.
template <class V>
Invocation with(Invocation call, std::string_view name, V value) {
  call.get<V>(name) = std::move(value);
  return call;
}

/// Runs the right kernel and then, unless it refused, spoils what it did.
Kernel spoiled(const std::function<void(const Invocation&)>& spoil);

/// The cell at a row-major position.
float& cell(const View& view, Index position);

/// For witnesses: a contiguous tensor that repeats `values`.
Tensor tensor(const Shape& shape, const std::vector<float>& values = {1, 2, 3, 4, 5, 6, 7});

/// For witnesses: make_call, with plain integers taken as indices.
template <class... Arguments>
std::function<Call()> witness(const Operation& operation, Arguments... arguments) {
  const auto value = []<class V>(const V& argument) -> Value {
    if constexpr (std::is_integral_v<V>) {
      return static_cast<Index>(argument);
    } else if constexpr (std::is_floating_point_v<V>) {
      return Scalar{word_of(argument)};
    } else {
      return argument;
    }
  };
  return [call = Call{&operation, {value(arguments)...}}] { return call; };
}

}  // namespace kernlaw::faults
