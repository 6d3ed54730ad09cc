// The cells of each element type, and a pointer that knows which type it is to.
#pragma once

#include "core/dtype.hpp"

namespace kernlaw::impl {

// What a kernel that computes points at. One that only moves cells takes both as HalfBits.
enum class BFloat16 : HalfBits {};
enum class Float16 : HalfBits {};

/// `To`, which is const if `From` is.
template <class From, class To>
using ConstLike = std::conditional_t<std::is_const_v<From>, const To, To>;

/// With this, one traversal serves every type. `Void` is void or const void.
template <class Void>
struct AnyPointer {
  Void* address = nullptr;
  Element element = Element::float32;

  AnyPointer() = default;
  AnyPointer(ConstLike<Void, float>* cell) : address(cell) {}
  AnyPointer(Void* cell, Element type) : address(cell), element(type) {}
  operator AnyPointer<const void>() const { return {address, element}; }

  bool is_16_bit() const { return dtype_of(element).bits == 16; }
  template <class Cell>
  ConstLike<Void, Cell>* as() const {
    return static_cast<ConstLike<Void, Cell>*>(address);
  }
  AnyPointer operator+(std::int64_t cells) const {
    return {as<std::byte>() + cells * static_cast<std::int64_t>(dtype_of(element).bytes), element};
  }
};

/// One cell of +0.0.
inline AnyPointer<const void> zero_cell(Element dtype) {
  static constexpr float zero = 0;
  static constexpr HalfBits half_zero = 0;
  if (dtype_of(dtype).bits == 16) return {&half_zero, dtype};
  return &zero;
}

}  // namespace kernlaw::impl
