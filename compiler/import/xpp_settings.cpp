#include "compiler/import/xpp_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "compiler/import/xpp_lines.h"

namespace odec::importers::xpp {

std::vector<Setting> settings_in(Span rest) {
  std::vector<Setting> settings;
  for (Span word = take_word(rest); !word.text().empty(); word = take_word(rest)) {
    Span ahead = rest;
    if (!word.text().contains('=') && take_word(ahead).text().starts_with('='))
      word = word.through(take_word(rest));
    if (word.text().ends_with('=') && !trimmed(rest.text()).starts_with(','))
      word = word.through(take_word(rest));
    const auto name_size =
        static_cast<std::uint32_t>(trimmed(word.text().substr(0, word.text().find('='))).size());
    const auto value_begin =
        static_cast<std::uint32_t>(std::min(word.text().find('='), word.text().size() - 1) + 1);
    settings.push_back({{word.source, word.begin, word.begin + name_size},
                        {word.source, word.begin + value_begin, word.end}});
  }
  return settings;
}

Expression name_at(const Span& span) {
  if (span.text().empty()) fail(span, "expected a name");
  return make_name(span, std::string(span.text()));
}

Expression number_at(const Span& span, syntax::File& file) {
  constexpr size_t most_warnings = 20;
  std::string_view text = trimmed(span.text());
  if (text.ends_with(';')) text.remove_suffix(1);
  if (const std::optional<double> value = text.empty() ? 0 : parse_number(text))
    return make_number(span, *value);
  double value = 0;
  std::from_chars(text.data() + text.starts_with('+'), text.data() + text.size(), value);
  const std::string warning = fmt::format("{}:{}: `{}` is read as {}, since XPPAUT takes no formula here",
                                          span.source->name, span.source->first_line, text, value);
  if (file.warnings.size() < most_warnings && !std::ranges::contains(file.warnings, warning))
    file.warnings.push_back(warning);
  return make_number(span, value);
}

void Options::read(const Setting& option, syntax::File& file) {
  const std::string_view name = option.name.text(), value = trimmed(option.value.text());
  const auto number = [&] { return number_at(option.value, file); };
  if (name == "total") total = number();
  if (name == "t0") start = number();
  if (name.starts_with("trans")) transient = number();
  if (name == "dt") dt = number().number;
  if (name == "seed") seed = number().number;
  if (name == "fold") folded.push_back(make_name(option.value, std::string(value)));
  if (name == "tor_per") fold_period = number().number;
  if (name.starts_with("meth")) method = option.value;
  if (name.starts_with("meth") && value.starts_with('d')) refuse(option.value, "difference equations");
}

// XPPAUT records while |t| >= trans, and `total` includes the time before that. Files set `trans` beyond the
// end in order to record only at flags, which is no warm-up.
void Options::schedule(syntax::File& file) const {
  constexpr double default_total = 20;
  const double direction = dt < 0 ? -1 : 1, first = start ? start->number : 0;
  const double length = total ? std::abs(total->number) : default_total;
  double warmup =
      transient && std::abs(first) < transient->number ? transient->number - direction * first : 0;
  if (warmup > length) warmup = 0;
  file.start = start;
  if (warmup > 0) file.warmup = make_number(transient->span, warmup);
  if (total) file.duration = make_number(total->span, direction * (length - warmup));
}

char Options::method_initial() const {
  return method.source && !trimmed(method.text()).empty() ? trimmed(method.text()).front() : 'r';
}

}  // namespace odec::importers::xpp
