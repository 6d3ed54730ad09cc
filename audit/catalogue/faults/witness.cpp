#include "audit/catalogue/faults/witness.hpp"

namespace kernlaw::faults {

Pattern::operator Tensor() const {
  Tensor made{shape, std::vector<Word>(cell_count(shape)), layout};
  auto cell = made.cells.begin();
  while (cell != made.cells.end()) {
    const auto count = std::min(std::ssize(values), made.cells.end() - cell);
    cell = std::transform(values.begin(), values.begin() + count, cell, word_of);
  }
  if (last) made.cells.back() = word_of(*last);
  return made;
}

Pattern tensor(const Shape& shape, const std::vector<float>& values, const Layout& layout) {
  return {shape, values, layout};
}

Pattern ending_in(const Shape& shape, float last) { return {shape, {0}, {}, last}; }

Layout first_axis_step(std::int8_t step) {
  Layout layout;
  layout.axes[0].step = step;
  return layout;
}

Layout column_major() {
  Layout layout;
  layout.axes[0].depth = 1;
  return layout;
}

Value Argument::value() const { return pattern_ ? Value(static_cast<Tensor>(*pattern_)) : value_; }

Witness one_call(const Operation& operation, std::vector<Argument> arguments) {
  return [&operation, arguments = std::move(arguments)] {
    std::vector<Call> calls{Call{&operation, {}}};
    for (const Argument& argument : arguments) calls[0].arguments.push_back(argument.value());
    return calls;
  };
}

Witness in_turn(Witness first, Witness last) {
  return [first = std::move(first), last = std::move(last)] {
    std::vector<Call> calls = first();
    for (Call& call : last()) calls.push_back(std::move(call));
    return calls;
  };
}

}  // namespace kernlaw::faults
