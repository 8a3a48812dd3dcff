#include "agent/journal/recorder.h"

#include "common/text.h"

namespace torchdog {
namespace {

// Protobuf writes a string that is not UTF-8 but will not read it, so one stray byte in a path or a
// thread's name would make the rest of the journal unreadable.
void MendText(google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const auto& access = *message.GetReflection();
  std::vector<const Field*> fields;
  access.ListFields(message, &fields);
  for (const Field* field : fields) {
    const bool is_text = field->type() == Field::TYPE_STRING;
    if (!is_text && field->type() != Field::TYPE_MESSAGE) continue;
    if (field->is_repeated()) {
      for (int i = 0; i < access.FieldSize(message, field); ++i) {
        if (is_text) {
          access.SetRepeatedString(&message, field, i,
                                   ValidUtf8(access.GetRepeatedString(message, field, i)));
        } else {
          MendText(*access.MutableRepeatedMessage(&message, field, i));
        }
      }
    } else if (is_text) {
      access.SetString(&message, field, ValidUtf8(access.GetString(message, field)));
    } else {
      MendText(*access.MutableMessage(&message, field));
    }
  }
}

}  // namespace

Recorder::Recorder(const Path& journal, std::function<Seconds()> clock)
    : writer_(journal), clock_(std::move(clock)) {}

void Recorder::Record(pb::Event event) {
  const auto time = std::chrono::duration_cast<std::chrono::milliseconds>(clock_());
  event.set_time_ms(static_cast<std::uint64_t>(time.count()));
  if (!event.has_phase_started()) MendText(event);  // Most events are these, and have no text.
  ledger_.Apply(event, writer_.Append(event));
  // Nobody is told of an incident that a kill could still lose.
  if (event.has_incident()) Flush();
  if (observer_) observer_(event);
}

}  // namespace torchdog
