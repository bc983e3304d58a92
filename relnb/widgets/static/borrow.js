// Runs the script that the widget `lender` holds, so that a notebook saves only one copy of it.
async function render({ model, el }) {
  const lender = await model.widget_manager.get_model(model.get("lender"));
  const source = new Blob([lender.get("script")], { type: "text/javascript" });
  lender.loaded ??= import(URL.createObjectURL(source));
  return (await lender.loaded).default.render({ model, el });
}

export default { render };
