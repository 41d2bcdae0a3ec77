#include "compiler/import/load.h"

#include <algorithm>

#include "compiler/import/formats.h"
#include "compiler/import/xpp_lines.h"
#include "compiler/support/files.h"

namespace odec::importers {
namespace {

syntax::File read_xml_model(const syntax::SourcePtr& source, const model::Request& request) {
  const xml::Element root = xml::parse(source);
  if (root.name == "sbml") return read_sbml(root);
  if (root.name == "model") return read_cellml(root, request.accepts_unit_mismatch);
  fail(root.span, "this XML file is neither CellML nor SBML", "expected <model> or <sbml>");
}

// Other formats allow names that ours cannot spell, even in backticks.
void check_name(const syntax::Expression& name) {
  const auto is_unspeakable = [](unsigned char c) { return c < ' ' || c == '`'; };
  if (std::ranges::any_of(name.name, is_unspeakable) || name.name.contains("\ufffd"))
    fail(name.span, "a name cannot hold a backtick, a control character or what is not valid UTF-8");
}

}  // namespace

syntax::File read_model(const Source& source, const model::Request& request) {
  const syntax::SourcePtr text = syntax::decode(source);
  if (!trimmed(text->text).starts_with('<') && xpp::resemblance(text) == xpp::Resemblance::none)
    return syntax::parse_file(text);
  syntax::File file = trimmed(text->text).starts_with('<') ? read_xml_model(text, request) : read_xpp(text);
  if (file.statements.empty() && file.events.empty()) fail({text}, "this model is empty");
  for (const syntax::Statement& statement : file.statements) check_name(statement.target);
  for (const syntax::Event& event : file.events)
    if (event.name) check_name(*event.name);
  file.uses.push_back(syntax::make_name({}, "math"));
  return file;
}

model::Model load_model(const Source& source, const model::Request& request) {
  const auto read = [&](const Source& file) { return read_model(file, request); };
  return model::build_model(read(source), request, read);
}

model::Model load_model_file(const std::filesystem::path& path, const model::Request& request) {
  return importers::load_model({path.string(), read_file(path, syntax::max_file_size)}, request);
}

}  // namespace odec::importers
