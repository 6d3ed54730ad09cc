// What one result cell is, as an expression over input words.
// Models only state formulas, so each model is written once for every arithmetic and every freedom.
#pragma once

#include "core/word.hpp"

namespace kernlaw::oracle {

struct Formula {
  enum class Form : std::uint8_t { copy, descend };

  Form form = Form::copy;
  Word a = 0;
  Word b = 0;
  Word c = 0;
  Index times = 0;

  void copy(Word word) { set(Form::copy, word); }
  /// p - lr * g, `updates` times over.
  void descend(Word p, Word lr, Word g, Index updates) {
    set(Form::descend, p, lr, g);
    times = updates;
  }

 private:
  void set(Form to, Word first, Word second = 0, Word third = 0) {
    form = to;
    a = first;
    b = second;
    c = third;
  }
};

}  // namespace kernlaw::oracle
