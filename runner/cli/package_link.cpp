#include "runner/cli/package_link.hpp"

#include <fcntl.h>

#include "laws/spec/references.hpp"
#include "oracle/freedoms.hpp"
#include "runner/formats/stored_cells.hpp"

namespace kernlaw {
namespace {

Tensor tensor_from(ByteSource& source, const Json& description) {
  StoredCells stored{.element = dtype_named(description.at("dtype").get<std::string>())};
  for (const Json& extent : description.at("shape")) add_extent(stored.shape, extent);
  if (stored_bytes(stored) != source.left()) throw InputError("an array has not the bytes of its shape");
  return read_cells(source, stored);
}

class PackageRecorder final : public oracle::Recorder {
 public:
  explicit PackageRecorder(std::shared_ptr<ParentLink> link) : link_(std::move(link)) {}

  std::shared_ptr<const oracle::Recording> record(const std::vector<Value>& arguments,
                                                  bool with_steps) override {
    const PackageMessage reply = ask({{"ask", "record"}, {"with_steps", with_steps}}, arguments);
    return reply.json.contains("own") ? recording_from_json(reply.json, reply.tensor_reader()) : nullptr;
  }

  std::vector<Tensor> noisy_run(const std::vector<Value>& arguments, Index run, Freedoms allowed) override {
    return ask({{"ask", "noisy_run"}, {"run", run}, {"allowed", names_of(allowed)}}, arguments).tensors;
  }

 private:
  /// A tensor goes as the float32 words of its cells, whatever its type.
  PackageMessage ask(Json request, const std::vector<Value>& arguments) {
    Json& listed = request["arguments"] = Json::array();
    std::vector<std::string_view> arrays;
    for (const Value& argument : arguments) {
      if (const auto* tensor = std::get_if<Tensor>(&argument)) {
        listed.push_back({{"dtype", name_of(tensor->element)},
                          {"shape", std::vector(tensor->shape.begin(), tensor->shape.end())}});
        arrays.emplace_back(reinterpret_cast<const char*>(tensor->cells.data()),
                            tensor->cells.size() * sizeof(Word));
      } else if (const auto* scalar = std::get_if<Scalar>(&argument)) {
        listed.push_back(scalar->given.value_or(float_of(scalar->word)));
      } else {
        listed.push_back(std::get<Index>(argument));
      }
    }
    try {
      link_->send_text(request.dump());
      for (const std::string_view array : arrays) link_->send_text(array);
      return PackageMessage::receive(*link_);
    } catch (const ParentLost&) {
      throw oracle::RecorderLost{};
    }
  }

  std::shared_ptr<ParentLink> link_;
};

}  // namespace

PackageMessage PackageMessage::receive(ParentLink& link) {
  PackageMessage message{parse_json(link.receive_text())};
  std::exception_ptr first_error;
  for (const Json& description : message.json.at("arrays")) {
    if (description.is_string()) {
      message.files.push_back(link.receive_text());
      continue;
    }
    ByteSource source(link.receive_length(), [&](char* to, Index, Index count) {
      link.receive(std::as_writable_bytes(std::span(to, count)));
    });
    try {
      message.tensors.push_back(tensor_from(source, description));
    } catch (const InputError&) {
      // The rest of the message must still be read, or it would be taken for the next.
      if (!first_error) first_error = std::current_exception();
      while (source.left() > 0) source.header_part(std::min<Index>(source.left(), 1 << 20));
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  return message;
}

TensorReader PackageMessage::tensor_reader() const {
  return [this](const Json& place) { return tensors.at(place); };
}

std::unique_ptr<oracle::Recorder> package_recorder(std::shared_ptr<ParentLink> link) {
  return std::make_unique<PackageRecorder>(std::move(link));
}

void define_packages_reference(int socket) {
  // An isolated kernel is to inherit neither descriptor.
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  const auto link = std::make_shared<ParentLink>(fcntl(socket, F_DUPFD_CLOEXEC, 0), socket);
  try {
    const PackageMessage message = PackageMessage::receive(*link);
    laws::define_reference(reference_from_json(message.json.at("definition"), message.tensor_reader()),
                           package_recorder(link));
  } catch (const ParentLost&) {
    throw InputError("the Python process ended before it gave its reference");
  }
}

}  // namespace kernlaw
