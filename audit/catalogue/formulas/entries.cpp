#include "audit/catalogue/formulas/entries.hpp"

#include <fmt/format.h>

#include "formulas/library.hpp"
#include "formulas/structures.hpp"

namespace kernlaw::formula_kernels {
namespace {

/// A valid call in which every free axis has 2 cells.
Call small_call(const Operation& operation, Element dtype) {
  const formulas::Program& program = formulas::program_of(operation);
  formulas::Sizes sizes{std::vector<Index>(program.axes.size(), 2), {}};
  for (const Operand& parameter : program.parameters) sizes.integers.push_back(parameter.range().least);
  formulas::derive(program, sizes);
  Call call{&operation, {}};
  for (std::size_t i = 0; i < program.parameters.size(); ++i) {
    const Operand& parameter = program.parameters[i];
    if (parameter.is_tensor()) {
      const Floats cells = parameter.holds_integers() ? Floats{1, 0} : Floats{0.25F, 1, 0.75F, 0.125F, 0.5F};
      Tensor made = tensor(sizes.shape_of(program.axes_of[i]), cells);
      made.element = parameter.element.value_or(dtype);
      if (parameter.holds_integers()) formulas::mend_structure(program, i, made, sizes);
      call.arguments.emplace_back(std::move(made));
    } else if (parameter.kind == Kind::scalar) {
      call.arguments.emplace_back(Scalar{word_of(parameter.domain->most)});
    } else {
      call.arguments.emplace_back(sizes.integers[i]);
    }
  }
  return call;
}

/// The first that is updated, or else the first of all.
const Operand& main_matrix(const Operation& operation) {
  const std::vector<Operand>& parameters = signature_of(operation).parameters;
  const auto updated = std::ranges::find_if(parameters, &Operand::is_in_place);
  if (updated != parameters.end()) return *updated;
  return *std::ranges::find_if(parameters, [](const Operand& parameter) {
    return parameter.is_tensor() && parameter.get<Axes>()->size() >= 2;
  });
}

}  // namespace

std::string Section::name_for(std::string_view kind) const {
  return fmt::format("{}-{}", faults::fault_name(*operation_, kind), name_of(element));
}

Kernel Section::kernel_of(const Body& body) const {
  return half::widening([body, type = element](const Invocation& call) {
    body(Arrays(call, type));
    return Reply{};
  });
}

faults::Witness Section::witness_of(const Shown& shown) const {
  return [calls = faults::one_call(*operation_, shown.arguments), type = element] {
    std::vector<Call> made = calls();
    auto argument = made[0].arguments.begin();
    for (const Operand& parameter : signature_of(*made[0].operation).parameters) {
      if (auto* given = std::get_if<Tensor>(&*argument++)) given->element = parameter.element.value_or(type);
    }
    return made;
  };
}

void Section::plain(std::string_view formula, const Body& body) {
  operation_ = &operation_named(formula);
  right("plain", "It follows the formula in float32, and rounds once.", body);
  plain_ = entries_.right_kernels.back().kernel;
  if (!is_narrow_float(element)) pitch_ignored();
}

Kernel Section::resume(std::string_view formula) {
  operation_ = &operation_named(formula);
  return std::ranges::find(entries_.right_kernels, name_for("plain"), &RightKernel::name)->kernel;
}

void Section::right(std::string_view kind, std::string says, const Body& body) {
  entries_.right_kernels.push_back(
      {name_for(kind), std::move(says), operation_, kernel_of(body), freedom::none,
       [operation = operation_, type = element] { return small_call(*operation, type); }, element});
}

void Section::taking(Freedoms needs, std::string_view kind, std::string says, const Body& body,
                     const Shown& shown) {
  right(kind, std::move(says), body);
  entries_.right_kernels.back().needs = needs;
  entries_.right_kernels.back().witness = [calls = witness_of(shown)] { return calls().front(); };
}

Fault& Section::fault(std::string_view kind, std::string says, const Body& body, const Shown& shown) {
  return entries_.faults.emplace_back(Fault{.name = name_for(kind),
                                            .says = std::move(says),
                                            .operation = operation_,
                                            .kernel = kernel_of(body),
                                            .witness = witness_of(shown),
                                            .element = element});
}

void Section::pitch_ignored() {
  const std::string_view tensor_name = main_matrix(*operation_).name;
  // Any other layout is copied first, as `if x.stride(-1) != 1: x = x.contiguous()` does.
  const auto kernel = [inner = plain_, tensor_name](Invocation call) {
    View& view = call.get<View>(tensor_name);
    const std::size_t rows = view.shape.size() - 2;
    if (view.strides.back() == 1)
      view.strides[rows] = std::min(view.strides[rows], static_cast<std::int64_t>(view.shape.back()));
    return inner(call);
  };
  const auto padded = [operation = operation_, type = element, tensor_name] {
    Call call = small_call(*operation, type);
    auto& given = call.get<Tensor>(tensor_name);
    given.layout.axes[given.shape.size() - 1].gap = 1;
    return std::vector{call};
  };
  entries_.faults.push_back({.name = name_for("pitch-ignored"),
                             .says = fmt::format("The row pitch of {} is ignored.", tensor_name),
                             .operation = operation_,
                             .kernel = kernel,
                             .witness = padded,
                             .element = element});
}

const Entries& all_entries() {
  static const Entries all = [] {
    formulas::register_shipped_formulas();
    Entries entries;
    for (const auto add :
         {add_products, add_convolution, add_softmaxes, add_norms, add_activations, add_rope, add_attention,
          add_scans, add_adamw, add_quantised, add_ragged, add_hardware_forms, add_dispatch_faults}) {
      for (const Element dtype : bit_exact_dtypes) {
        Section section(entries, dtype);
        add(section);
      }
    }
    return entries;
  }();
  return all;
}

const RightKernel& plain_kernel(const Operation& operation, Element dtype) {
  for (const RightKernel& kernel : all_entries().right_kernels) {
    if (kernel.operation == &operation && kernel.element == dtype) return kernel;
  }
  throw InputError(fmt::format("the catalogue has no kernel for {}", operation.name));
}

}  // namespace kernlaw::formula_kernels
