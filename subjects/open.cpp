#include "subjects/open.hpp"

#include "core/text.hpp"
#include "kernlaw/impl.hpp"
#include "kernlaw/oracle.hpp"
#include "subjects/catalogue.hpp"

namespace kernlaw {

std::unique_ptr<Subject> open_subject(const std::string& name, const SubjectOptions& /*options*/) {
  if (name == "oracle") return oracle::subject();
  if (name == "impl") return impl::subject();
  if (name.starts_with("fault:")) return subject_with(fault_named(name.substr(6)));
  throw InputError(unknown_name("subject", name, {"oracle", "impl"}));
}

}  // namespace kernlaw
