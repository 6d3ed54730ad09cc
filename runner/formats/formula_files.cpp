#include "runner/formats/formula_files.hpp"

#include <fmt/format.h>

#include <set>
#include "core/advice.hpp"
#include "core/dtype.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "formulas/library.hpp"
#include "laws/spec/formulas.hpp"
#include "laws/spec/references.hpp"
#include "runner/formats/files.hpp"
#include "runner/formats/reference_json.hpp"

namespace kernlaw {

void load_formula_files(const std::vector<std::string>& files) {
  for (const std::string& file : files) laws::define_formulas({file, read_file(file)});
}

void set_tensor_types(const std::vector<std::string>& assignments, std::vector<const Operation*> operations) {
  if (operations.empty()) operations = all_operations();
  std::erase_if(operations, [](const Operation* operation) {
    return !is_formula(*operation) || formulas::reference_of(*operation) != nullptr;
  });
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos)
      throw InputError(
          fmt::format("{} takes TENSOR=TYPE, such as out=float32, not '{}'", advise("dtype-of"), assignment));
    if (operations.empty())
      throw InputError(advise("dtype-of") + " is for formulas, and no operation here is one");
    const std::string tensor = assignment.substr(0, equals);
    const Element dtype = dtype_named(assignment.substr(equals + 1));
    std::set<std::string> names;
    for (const Operation*& operation : operations) {
      const formulas::Program& program = formulas::program_of(*operation);
      const std::vector<std::string> own = formulas::tensors_of_values(program);
      names.insert(own.begin(), own.end());
      if (std::ranges::count(own, tensor) > 0)
        operation = &laws::define_formula(formulas::with_type(program, tensor, dtype));
    }
    if (!names.contains(tensor))
      throw InputError(advise("dtype-of") + ": " +
                       unknown_name("tensor", tensor, {names.begin(), names.end()}));
  }
}

Json formulas_json(const std::vector<const Operation*>& operations) {
  Json texts = Json::array();
  for (const Operation* operation : operations) {
    if (!is_formula(*operation)) continue;
    const formulas::Program& program = formulas::program_of(*operation);
    const Json text = program.reference ? parse_json(program.reference->document) : Json(program.text);
    if (std::find(texts.begin(), texts.end(), text) == texts.end()) texts.push_back(text);
  }
  return texts;
}

bool define_carried(const Json& document, Carried carried) {
  if (!document.contains("formulas")) return false;
  bool gave_way = false;
  for (const Json& stored : list_of(document["formulas"], "formulas")) {
    std::vector<formulas::Program> programs =
        stored.is_object() ? std::vector{reference_from_json(stored)}
                           : formulas::programs_in({"its formula", text_of(stored, "each of formulas")});
    for (formulas::Program& program : programs) {
      const Operation* present = find_operation(program.name());
      if (carried == Carried::gives_way && present != nullptr && is_formula(*present)) {
        gave_way = gave_way || formulas::program_of(*present).text != program.text;
      } else if (program.reference) {
        laws::define_reference(std::move(program), nullptr);
      } else {
        laws::define_formula(std::move(program));
      }
    }
  }
  return gave_way;
}

}  // namespace kernlaw
