#include "subjects/protocol/protocol.hpp"

#include <fmt/format.h>

#include "core/layout.hpp"
#include "core/operations.hpp"

namespace kernlaw::protocol {
namespace {

enum class Tag : std::uint8_t { index = 1, scalar, shape, ids, number, tensor, tape, flag };

constexpr Field no_shape = UINT64_MAX;
/// The last status of the protocol. Those before it have the numbers of Reply::Status.
constexpr Field device_full = 5;

/// The field before a view that is not float32: minus its row in the table of dtypes. No position is
/// so large.
constexpr Field mark_of(Element dtype) { return -static_cast<Field>(dtype); }

Tag tag_of(Kind kind) {
  switch (kind) {
    case Kind::tensor:
    case Kind::updated:
      return Tag::tensor;
    case Kind::tape:
      return Tag::tape;
    case Kind::axis:
    case Kind::position:
    case Kind::count:
      return Tag::index;
    case Kind::flag:
      return Tag::flag;
    case Kind::shape:
    case Kind::permutation:
      return Tag::shape;
    case Kind::ids:
      return Tag::ids;
    case Kind::scalar:
      return Tag::scalar;
    case Kind::natural:
    case Kind::rational:
      break;
  }
  return Tag::number;
}

struct Writer {
  Fields fields;
  const std::byte* buffer = nullptr;

  void put(Field field) { fields.push_back(field); }
  void put(Scalar scalar) { put(Field{scalar.word}); }
  void put(const Shape& shape) { list(shape); }
  void put(const Ids& ids) { list(ids); }
  void put(const TapeView& tape) { list(tape); }
  void put(const Natural& number) { put(Rational(number)); }
  void put(const Rational& number) {
    put(Field{number < 0});
    digits(number.get_num());
    digits(number.get_den());
  }
  void put(const View& view) {
    if (view.element != default_dtype) put(mark_of(view.element));
    put(static_cast<Field>(address_of(view) - buffer) / dtype_of(view.element).bytes);
    list(view.shape);
    for (const std::int64_t stride : view.strides) put(static_cast<Field>(stride));
  }
  void put(const EntryView& entry) {
    list(entry.operands);
    list(entry.recorded_shape);
    put(entry.value);
    list(entry.saved);
    put(Field{entry.grad.has_value()});
    if (entry.grad) put(*entry.grad);
  }

  template <class Items>
  void list(const Items& items) {
    put(Field{items.size()});
    for (const auto& item : items) put(item);
  }

  void digits(const mpz_class& number) {
    Fields digits(mpz_sizeinbase(number.get_mpz_t(), 2) / 64 + 1);
    std::size_t count = 0;
    mpz_export(digits.data(), &count, -1, sizeof(Field), 0, 0, number.get_mpz_t());
    list(std::span(digits).first(count));
  }
};

class Reader {
 public:
  explicit Reader(std::span<const Field> fields, std::span<float> buffer = {})
      : rest_(fields), buffer_(buffer) {}

  std::span<const Field> take(Field count) {
    if (count > rest_.size()) throw Garbled("the header ends too soon");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }
  Field field() { return take(1)[0]; }
  Field at_most(Field most, std::string_view what) {
    const Field value = field();
    if (value > most) throw Garbled(fmt::format("{} is {}, and may be at most {}", what, value, most));
    return value;
  }
  /// Every item takes a field, so no list is longer than what is left.
  Field count() { return at_most(rest_.empty() ? 0 : rest_.size() - 1, "the length of a list"); }
  void finish() const {
    if (!rest_.empty()) throw Garbled("the header goes on past its last list");
  }

  Ids ids() {
    const std::span<const Field> items = take(count());
    return {items.begin(), items.end()};
  }

  Shape shape() {
    Shape shape;
    for (Field rank = at_most(max_rank, "a rank"); rank > 0; --rank)
      shape.push_back(at_most(max_index, "an extent"));
    return shape;
  }

  Rational rational() {
    const bool is_negative = at_most(1, "a sign") == 1;
    const mpz_class numerator = digits();
    const mpz_class denominator = digits();
    if (denominator == 0) throw Garbled("a denominator is 0");
    Rational number(numerator, denominator);
    number.canonicalize();
    if (is_negative) number = -number;
    return number;
  }

  Natural natural() {
    const Rational number = rational();
    if (number < 0 || number.get_den() != 1) throw Garbled("a number is negative or not whole");
    return number.get_num();
  }

  View view() {
    const Element dtype = dtype_of_view();
    const Index cell_bytes = dtype_of(dtype).bytes;
    const Field cells = buffer_.size_bytes() / cell_bytes;
    const Field origin = at_most(cells, "a view's position");
    View view = view_at(std::as_writable_bytes(buffer_).data() + origin * cell_bytes, shape(), {}, dtype);
    __int128_t lowest = origin;
    __int128_t highest = origin;
    for (const Index extent : view.shape) {
      view.strides.push_back(static_cast<std::int64_t>(field()));
      __int128_t& end = view.strides.back() < 0 ? lowest : highest;
      end += (__int128_t{extent} - 1) * view.strides.back();
    }
    if (cell_count(view.shape) != 0 && (lowest < 0 || highest >= cells))
      throw Garbled("a view reaches outside the buffer");
    return view;
  }

  std::vector<View> views() {
    std::vector<View> views;
    for (Field left = count(); left > 0; --left) views.push_back(view());
    return views;
  }

  TapeView tape() {
    TapeView tape;
    for (Field left = count(); left > 0; --left) {
      tape.push_back({ids(), shape(), view(), views(), {}});
      if (at_most(1, "the number of an entry's gradients") == 1) tape.back().grad = view();
    }
    return tape;
  }

  Invocation::Value argument(const Parameter& parameter) {
    const Tag tag = tag_of(parameter.kind);
    if (field() != static_cast<Field>(tag))
      throw Garbled(fmt::format("{} has the wrong tag", parameter.name));
    switch (tag) {
      case Tag::index:
        return at_most(max_index, parameter.name);
      case Tag::flag:
        return at_most(1, parameter.name);
      case Tag::scalar:
        return Scalar{static_cast<Word>(at_most(UINT32_MAX, parameter.name))};
      case Tag::shape:
        return shape();
      case Tag::ids:
        return ids();
      case Tag::tensor:
        return view();
      case Tag::tape:
        return tape();
      case Tag::number:
        break;
    }
    if (parameter.kind == Kind::natural) return natural();
    return rational();
  }

 private:
  Element dtype_of_view() {
    const Field row = rest_.empty() ? 0 : -rest_.front();
    if (row == 0 || row >= dtype_table.size()) return default_dtype;
    take(1);
    return static_cast<Element>(row);
  }

  mpz_class digits() {
    // The answers of inner definitions are products of arguments, so they may pass the limit on those.
    const std::span<const Field> digits = take(at_most(max_number_bits, "the number of digits"));
    mpz_class number;
    mpz_import(number.get_mpz_t(), digits.size(), -1, sizeof(Field), 0, 0, digits.data());
    return number;
  }

  std::span<const Field> rest_;
  std::span<float> buffer_;
};

void check_types(const Invocation& call) {
  const auto expect = [](const View& view, Element dtype) {
    if (view.element != dtype) throw Garbled("the views are of different types");
  };
  const Element of_run = element_of(call);
  if (!takes_dtype(*call.operation, of_run))
    throw Garbled(fmt::format("a view of values is {}", name_of(of_run)));
  for_each_tensor_of_run_type(call, [&](const View& view) { expect(view, of_run); });
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const std::optional<Element> own = signature_of(*call.operation).parameters[i].element)
      expect(std::get<View>(call.arguments[i]), *own);
  }
  for (std::size_t i = 0; i < call.results.size(); ++i) expect(call.results[i], output_element(call, i));
}

}  // namespace

std::string framed_greeting(std::string_view json, Field abilities) {
  const Fields fields{version, json.size(), abilities};
  return std::string(magic)
      .append(reinterpret_cast<const char*>(fields.data()), fields.size() * sizeof(Field))
      .append(json);
}

std::size_t greeting_length(const std::array<Field, 2>& fields) {
  if (fields[0] == 0 || fields[0] > version) {
    throw InputError(
        fmt::format("it speaks protocol version {}, and this kernlaw speaks versions 1 and 2", fields[0]));
  }
  if (fields[1] > most_greeting_bytes)
    throw InputError(fmt::format("a greeting of {} bytes is past the limit of 1 MiB", fields[1]));
  return fields[1];
}

Fields encode_request(Field serial, Field place, const Invocation& call, Field shared_cells) {
  if (!call.segments.empty() && shared_cells == 0)
    throw InputError("a call with a far stride needs shared memory, and cannot be sent as a stream of bytes");
  Writer out{{}, std::as_bytes(call.buffer).data()};
  out.fields.reserve(64);
  out.fields = {0, call.buffer.size(), serial, place | Field{call.way} << 32U, call.arguments.size()};
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    out.put(static_cast<Field>(tag_of(call.operation->parameters[i].kind)));
    std::visit([&](const auto& value) { out.put(value); }, call.arguments[i]);
  }
  out.list(call.results);
  out.fields[0] = out.fields.size() - 2;
  if (shared_cells != 0 || !call.unmapped.empty()) {
    const Field first = call.unmapped.empty() ? 0 : call.unmapped.data() - call.buffer.data();
    out.fields.insert(out.fields.begin(), {Preamble::mark, shared_cells, first, call.unmapped.size()});
  }
  if (call.segments.empty()) return std::move(out.fields);
  Fields fields{segments_mark, call.segments.size()};
  for (const std::span<float> segment : call.segments)
    fields.insert(fields.end(), {static_cast<Field>(segment.data() - call.buffer.data()), segment.size()});
  fields.insert(fields.end(), out.fields.begin(), out.fields.end());
  return fields;
}

Request decode_request(std::span<const Field> header, const std::vector<const Operation*>& operations,
                       std::span<float> buffer) {
  Reader in(header, buffer);
  Request request{in.field(), {}};
  Invocation& call = request.call;
  const Field place = in.field();
  if (place >= operations.size()) throw Garbled("the operation is not in the greeting");
  call.operation = operations[place];
  if (in.field() != call.operation->parameters.size()) throw Garbled("the number of arguments is wrong");
  for (const Parameter& parameter : call.operation->parameters)
    call.arguments.push_back(in.argument(parameter));
  call.results = in.views();
  call.buffer = buffer;
  in.finish();
  const TapeView* tape = tape_in(call);
  if (call.results.size() != (tape != nullptr ? tape->size() : call.operation->results.size()))
    throw Garbled("the number of result views is wrong");
  check_types(call);
  return request;
}

bool carries_buffer(Reply::Status status) {
  return status == Reply::Status::done || status == Reply::Status::refused;
}

Fields encode_reply(const Request& request, const Reply& reply, bool is_shared) {
  const Invocation& call = request.call;
  const Field cells = carries_buffer(reply.status) && !is_shared ? call.buffer.size() : 0;
  Writer out{{0, reply.message.size(), cells, request.serial, static_cast<Field>(reply.status),
              static_cast<Field>(reply.refusal)}};
  const std::size_t shapes = reply.shapes.empty() ? 0 : call.results.size();
  out.put(Field{shapes});
  for (std::size_t i = 0; i < shapes; ++i) {
    if (i < reply.shapes.size() && reply.shapes[i]) {
      out.put(*reply.shapes[i]);
    } else {
      out.put(no_shape);
    }
  }
  out.list(reply.numbers);
  out.fields[0] = out.fields.size() - 3;
  return std::move(out.fields);
}

void check_sizes(const ReplySizes& sizes, const Invocation& call) {
  if (sizes.fields > most_header_fields)
    throw Garbled(fmt::format("a header of {} fields is past the limit of 2^24", sizes.fields));
  if (sizes.text > most_text_bytes)
    throw Garbled(fmt::format("a text of {} bytes is past the limit of 2^24", sizes.text));
  if (sizes.cells != 0 && sizes.cells != call.buffer.size())
    throw Garbled(
        fmt::format("the buffer has {} cells, and should have {}", sizes.cells, call.buffer.size()));
}

Reply decode_reply(std::span<const Field> header, const ReplySizes& sizes, Field serial,
                   const Invocation& call, bool is_shared) {
  Reader in(header);
  if (const Field echoed = in.field(); echoed != serial)
    throw Garbled(fmt::format("the serial number is {}, and should be {}", echoed, serial));
  Reply reply;
  const Field status = in.at_most(device_full, "the status");
  reply.status = status == device_full ? Reply::Status::error : static_cast<Reply::Status>(status);
  if (status == device_full) reply.retry = Reply::Retry::with_fresh_memory;
  reply.refusal =
      static_cast<Refusal>(in.at_most(static_cast<Field>(Refusal::invalid_argument), "the refusal"));
  const Field cells = carries_buffer(reply.status) && !is_shared ? call.buffer.size() : 0;
  if (sizes.cells != cells)
    throw Garbled(fmt::format("the buffer has {} cells, and should have {}", sizes.cells, cells));

  const Field shapes = in.field();
  if (shapes != 0 && shapes != call.results.size())
    throw Garbled(fmt::format("there are {} shapes for {} results", shapes, call.results.size()));
  for (std::size_t i = 0; i < shapes; ++i) {
    std::optional<Shape>& shape = reply.shapes.emplace_back();
    const Field rank = in.field();
    if (rank == no_shape) continue;
    const std::span<const Field> extents = in.take(rank);
    if (rank <= max_rank) {
      shape.emplace();
      for (const Field extent : extents) shape->push_back(extent);
    } else if (reply.status == Reply::Status::done) {
      reply.status = Reply::Status::error;
      reply.message = fmt::format("a result has rank {}, which is past the limit of 8", rank);
    }
  }
  for (Field left = in.count(); left > 0; --left) reply.numbers.push_back(in.natural());
  in.finish();
  if (!call.operation->inner && !reply.numbers.empty()) throw Garbled("the list of numbers is not empty");
  return reply;
}

}  // namespace kernlaw::protocol
