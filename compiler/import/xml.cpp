#include "compiler/import/xml.h"

#include <expat.h>
#include <fmt/format.h>

#include <algorithm>

namespace odec::importers::xml {
namespace {

constexpr size_t max_depth = 1000;

class XmlReader {
 public:
  // The source is UTF-8 by now, whatever it declares. Blank lines before the declaration are forgiven.
  explicit XmlReader(const syntax::SourcePtr& source)
      : source_(source), offset_(source->text.find('<')), parser_(XML_ParserCreate("UTF-8"), XML_ParserFree) {
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char** attributes) { of(self).open(name, attributes); },
        [](void* self, const char* /*name*/) { of(self).close(); });
    XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int size) {
      of(self).open_.back().text.append(text, size);
    });
    XML_SetEntityDeclHandler(parser_.get(),
                             [](void* self, auto...) { of(self).stop("XML entities are not supported"); });
  }

  Element read() {
    const std::string_view text = std::string_view(source_->text).substr(offset_);
    if (XML_Parse(parser_.get(), text.data(), static_cast<int>(text.size()), XML_TRUE) == XML_STATUS_OK)
      return std::move(open_.front().children.front());
    if (refusal_) throw SourceError(*refusal_);
    const XML_Error error = XML_GetErrorCode(parser_.get());
    fail(here(),
         fmt::format("this is not well-formed XML: {}",
                     error == XML_ERROR_NO_ELEMENTS ? "the file ends too soon" : XML_ErrorString(error)));
  }

 private:
  static XmlReader& of(void* self) { return *static_cast<XmlReader*>(self); }

  Span here() const {
    const auto begin =
        static_cast<std::uint32_t>(offset_ + std::max<XML_Index>(XML_GetCurrentByteIndex(parser_.get()), 0));
    return {source_, begin, begin + XML_GetCurrentByteCount(parser_.get())};
  }

  // An exception must not pass through Expat, which is C.
  void stop(std::string message) {
    refusal_ = {here(), std::move(message)};
    XML_StopParser(parser_.get(), XML_FALSE);
  }

  void open(std::string_view name, const char** attributes) {
    if (open_.size() > max_depth)
      stop(fmt::format("this is nested deeper than the limit of {} elements", max_depth));
    if (++elements_ > max_elements)
      stop(fmt::format("this file has more than the limit of {} elements", max_elements));
    open_.back().text += ' ';
    open_.push_back({.name = std::string(name.substr(name.find(':') + 1)), .span = here()});
    for (; *attributes; attributes += 2) open_.back().attributes[attributes[0]] = attributes[1];
  }

  void close() {
    Element element = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(element));
  }

  syntax::SourcePtr source_;
  size_t offset_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_;
  std::vector<Element> open_{1};
  size_t elements_ = 0;
  std::optional<Diagnostic> refusal_;
};

}  // namespace

std::string Element::attribute(std::string_view key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? "" : std::string(trimmed(found->second));
}

std::string Element::required(std::string_view key) const {
  std::string value = attribute(key);
  if (value.empty()) fail(span, fmt::format("<{}> needs the attribute `{}`", name, key));
  return value;
}

std::optional<double> Element::number(std::string_view key) const {
  const std::string written = attribute(key);
  const std::optional<double> value = parse_number(written);
  if (!value && !written.empty()) fail(span, fmt::format("`{}` must be a number, not `{}`", key, written));
  return value;
}

bool Element::flag(std::string_view key, bool fallback) const {
  const std::string value = attribute(key);
  if (value == "true" || value == "1") return true;
  if (value == "false" || value == "0") return false;
  if (!value.empty()) fail(span, fmt::format("`{}` must be true or false, not `{}`", key, value));
  return fallback;
}

const Element* Element::child(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &Element::name);
  return found == children.end() ? nullptr : &*found;
}

std::vector<const Element*> Element::all(std::string_view wanted) const {
  std::vector<const Element*> found;
  for (const Element& element : children)
    if (element.name == wanted) found.push_back(&element);
  return found;
}

Element parse(const syntax::SourcePtr& source) {
  if (!trimmed(source->text).starts_with('<')) fail({source}, "this is not an XML file");
  return XmlReader(source).read();
}

const Element& LinkedFiles::root(const std::string& link, const Span& mention) {
  if (link.contains("://"))
    refuse(mention, "imports from an address", "put the file beside the model, and give its relative path");
  const std::filesystem::path path = path_beside(mention, link).lexically_normal();
  if (!roots_.contains(path)) roots_.emplace(path, parse(syntax::read_source(path, mention)));
  return roots_.at(path);
}

}  // namespace odec::importers::xml
