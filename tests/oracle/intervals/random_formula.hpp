// The text of a random formula that uses any of the language, and never reads out of range.
#pragma once

#include "draws.hpp"

namespace kernlaw::oracle::intervals {

class RandomFormula {
 public:
  explicit RandomFormula(Draws& draws) : draws_(draws) {}

  std::string text() {
    const bool updates = draws_.one_in(4);
    std::string body = "    axis wide = k + t\n";
    for (Index i = draws_.below(4); i > 0; --i) {
      const Named local{"local" + std::to_string(i), drawn_axes()};
      body += statement(local);
      tensors_.push_back(local);
      locals_.push_back(local);
    }
    if (updates) body += statement({"z", {"n", "m"}});
    const Named out{"out", draws_.one_in(2) ? Axes{"n", "m"} : drawn_axes()};
    body += statement(out);
    return std::string("operation random(x[n, k], y[k, m], ") + (updates ? "updated " : "") +
           "z[n, m], q[b, n, k], v[k] or -inf, c[],\n"
           "        f[m, n]: float32, ids[n]: index(k) or -100, s: scalar in [-2, 2], t: integer in [0, 3],\n"
           "        on: flag) -> out[" +
           listed(out.axes) + (draws_.one_in(4) ? "]: float32:\n" : "]:\n") + body;
  }

 private:
  struct Named {
    std::string name;
    Axes axes;
  };
  struct Bound {
    std::string name;
    std::string axis;
  };

  static std::string listed(const std::vector<std::string>& items) {
    std::string text;
    for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
    return text;
  }

  /// In the pattern, A is a value, C a condition, P a position, R a cell, and O a comparison's operator.
  std::string filled(std::string_view pattern, int depth) {
    std::string text;
    for (const char letter : pattern) {
      if (letter == 'A') {
        text += value(depth - 1);
      } else if (letter == 'C') {
        text += condition(depth - 1);
      } else if (letter == 'P') {
        text += position();
      } else if (letter == 'R') {
        text += cell();
      } else if (letter == 'O') {
        text += draws_.among({"<", "<=", ">", ">=", "==", "!="});
      } else {
        text += letter;
      }
    }
    return text;
  }

  std::string fresh_index() { return "j" + std::to_string(++indices_); }

  Axes drawn_axes() {
    return draws_.among<Axes>({{},
                               {"n"},
                               {"k"},
                               {"n", "k"},
                               {"n", "m"},
                               {"m", "n"},
                               {"wide", "m"},
                               {"b", "n", "m"},
                               {"n", "b", "k"}});
  }

  std::string statement(const Named& target) {
    scope_.clear();
    for (const std::string& axis : target.axes) scope_.push_back({axis, axis});
    const std::string left =
        target.axes.empty() ? target.name : target.name + "[" + listed(target.axes) + "]";
    return "    " + left + " = " + value(1 + static_cast<int>(draws_.below(3))) + "\n";
  }

  std::string position() {
    if (scope_.empty() || draws_.one_in(6)) return draws_.among({"t", "size(k)", "1", "(size(n) // 2)"});
    std::string index = draws_.among(scope_).name;
    if (draws_.one_in(2)) return index;
    if (draws_.one_in(4)) return "ids[" + index + " % size(n)]";
    if (draws_.one_in(3)) return "(" + index + " + " + draws_.among(scope_).name + ")";
    return "(" + index + draws_.among({" * 3 + t)", " // 2)", " - 2)", " % 3)", " * -1 // 3)"});
  }

  std::string position_along(const std::string& axis) {
    std::vector<std::string> indices;
    for (const Bound& index : scope_) {
      if (index.axis == axis) indices.push_back(index.name);
    }
    if (indices.empty() || draws_.one_in(10)) return position() + " % size(" + axis + ")";
    return draws_.one_in(10) ? "size(" + axis + ") - 1 - " + indices.back() : draws_.among(indices);
  }

  std::string cell_of(const Named& tensor) {
    std::vector<std::string> positions;
    for (const std::string& axis : tensor.axes) positions.push_back(position_along(axis));
    if (positions.empty() || !draws_.one_in(8)) return tensor.name + "[" + listed(positions) + "]";
    const std::string stray = positions.back() = position();
    return "where(" + stray + " >= 0 and " + stray + " < size(" + tensor.axes.back() + "), " + tensor.name +
           "[" + listed(positions) + "], 0)";
  }

  /// A cell of one or two of the tensors that have been assigned.
  std::string picked() {
    std::string names;
    std::string cells = "0";
    for (Index i = 1 + draws_.below(2); i > 0; --i) {
      const Named source = draws_.among(locals_);
      names += ", " + source.name;
      cells += " + 1";
      for (const std::string& axis : source.axes) cells += " * size(" + axis + ")";
    }
    return "pick((" + filled("P * 7 + P", 0) + ") % (" + cells + ")" + names + ")";
  }

  std::string cell() {
    if (!locals_.empty() && draws_.one_in(8)) return picked();
    return cell_of(draws_.one_in(3) ? tensors_.back() : draws_.among(tensors_));
  }

  std::string condition(int depth) {
    if (depth > 0 && draws_.one_in(3))
      return filled(draws_.among({"(C and C)", "(C or C)", "(not C)"}), depth);
    return filled(draws_.among({"on", "P O P", "P O P", "A O A", "A O 0", "R O R"}), depth);
  }

  std::string reduction(int depth) {
    const std::vector<Bound> outer = scope_;
    std::vector<std::string> indices;
    for (Index i = draws_.one_in(5) ? 2 : 1; i > 0; --i) {
      const std::string axis = draws_.among({"k", "k", "k", "n", "m", "b"});
      const std::string name = i == 1 && draws_.one_in(2) ? axis : fresh_index();
      indices.push_back(name == axis ? name : name + " in " + axis);
      scope_.push_back({name, axis});
    }
    const std::string own = scope_.back().name;
    std::string term;
    if (draws_.one_in(5) && !outer.empty()) {
      const std::string end = draws_.among(outer).name + draws_.among({"", "", " - 1", " // 2"});
      const std::string comparison = draws_.among({" <= ", " < ", " >= ", " > "});
      if (draws_.one_in(2)) scope_.erase(scope_.begin() + 1, scope_.end() - 1);
      if (draws_.one_in(2)) scope_.erase(scope_.begin(), scope_.end() - 1);
      term = "where(" + own + comparison + end + filled(", A, 0)", depth);
    } else if (draws_.one_in(4) && !outer.empty()) {
      term = masked_term(own, outer, depth);
    } else {
      term = filled(draws_.among({"A", "A", "A * A", "R * R", "square(A)", "where(C, A * R, 0)"}), depth);
    }
    scope_ = outer;
    return draws_.among({"sum(", "sum(", "sum(", "mean(", "max(", "min("}) + listed(indices) + ": " + term +
           ")";
  }

  /// A term under a mask such as a causal one, or one that lands at a single cell.
  std::string masked_term(const std::string& own, const std::vector<Bound>& outer, int depth) {
    const std::string other = draws_.among(outer).name;
    if (draws_.one_in(2)) {
      const std::string mask =
          own + filled(" O ", 0) + other + draws_.among({"", " - 2", " + 40", " and on"});
      return filled(
          draws_.among<std::string>({"exp(where(" + mask + ", -inf, A) - c[]) * R",
                                     "where(" + mask + ", A, -inf)", "where(" + mask + ", A * R, 0)"}),
          depth);
    }
    std::erase_if(scope_, [&](const Bound& index) { return index.name == other && other != own; });
    const std::string lands =
        draws_.among<std::string>({"ids[" + own + " % size(n)]", own + " // 2"}) + " == " + other;
    return filled("where(" + lands + draws_.among({", A, 0)", ", 1, 0) * A", ", A * R, 0)"}), depth);
  }

  /// Each factor keeps to its own side of the indices.
  std::string matrix_product(int depth) {
    const std::vector<Bound> outer = scope_;
    const std::string own = fresh_index();
    const auto factor = [&](const Named& usual, std::size_t without) {
      scope_ = outer;
      scope_.erase(scope_.begin() + static_cast<std::ptrdiff_t>(without));
      scope_.push_back({own, "k"});
      return draws_.one_in(2) ? cell_of(usual) : "(" + cell_of(usual) + filled(" * A)", depth);
    };
    const std::string left = factor(tensors_[0], outer.size() - 1);
    const std::string right = factor(tensors_[1], outer.size() - 2);
    scope_ = outer;
    return "sum(" + own + " in k: " + left + " * " + right + ")";
  }

  std::string value(int depth) {
    if (depth <= 0) {
      if (!draws_.one_in(5)) return cell();
      return filled(draws_.among({"s", "s", "P", "2", "0.1", "-1.5", "pi", "1e-3", "0", "16777217"}), 0);
    }
    if (draws_.one_in(3) && nested_ < 2) {
      ++nested_;
      std::string sum = scope_.size() > 1 && draws_.one_in(3) ? matrix_product(depth) : reduction(depth);
      --nested_;
      if (!draws_.one_in(3)) return sum;
      const std::string start = value(depth - 1);
      const std::string sign = draws_.among({" + ", " - "});
      return draws_.one_in(2) ? "(" + start + sign + sum + ")" : "(" + sum + sign + start + ")";
    }
    if (draws_.one_in(2)) {
      return filled(draws_.among({"(A + A)", "(A - A)", "(A * A)", "(A / A)", "(A * A + A)", "-A", "cast(A)",
                                  "where(C, A, A)"}),
                    depth);
    }
    // clang-format off
    return filled(draws_.among({
        "exp(A)", "exp(-abs(A))", "log(abs(A))", "log(A)", "sqrt(abs(A))", "sqrt(A)", "rsqrt(square(A) + 1e-5)",
        "rsqrt(A)", "tanh(A)", "erf(A)", "sin(A)", "cos(A)", "pow(abs(A), A)", "pow(A, t)", "pow(A, -3)",
        "pow(A, A)", "square(A)", "abs(A)", "maximum(A, A)", "minimum(A, A)", "within(A, 1e-4, 0)",
        "within(A, 1e-16, 0)", "within(A, 0, 1e-5 * R)", "exp(where(C, -inf, A))", "sigmoid(A)", "silu(A)", "gelu(A)", "gelu_tanh(A)",
        "floor(A)", "round(A)", "bfloat16(A)", "float16(A)", "within(A, roundoff, 0)", "ceil(A)", "exp2(A)",
        "log2(abs(A))", "(A / 4)", "cast(A, int8)", "cast(A, float8_e4m3fn)", "cast(A, float8_e5m2)"}), depth);
    // clang-format on
  }

  Draws& draws_;
  std::vector<Named> tensors_{{"x", {"n", "k"}},      {"y", {"k", "m"}}, {"v", {"k"}},     {"c", {}},
                              {"q", {"b", "n", "k"}}, {"f", {"m", "n"}}, {"z", {"n", "m"}}};
  std::vector<Named> locals_;
  std::vector<Bound> scope_;
  int nested_ = 0;
  int indices_ = 0;
};

}  // namespace kernlaw::oracle::intervals
