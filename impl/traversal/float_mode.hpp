#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace kernlaw::impl {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#if defined(__x86_64__)
  // Reading the register is far cheaper than fegetenv, and it seldom has to be written.
  DefaultFloatMode() {
    if (differs()) _mm_setcsr(default_control);
  }
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned default_control = 0x1f80;
  static constexpr unsigned exception_flags = 0x3f;
  bool differs() const { return (saved_ & ~exception_flags) != default_control; }
  unsigned saved_ = _mm_getcsr();
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace kernlaw::impl
