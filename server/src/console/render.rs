//! The templates, which escape everything that they are given.

use axum::response::{Html, IntoResponse};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use super::format;
use super::problem::{Answer, Problem};

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("templates/", $name, ".html")))),*]
    };
}

pub(super) struct Templates(Result<Environment<'static>, minijinja::Error>);

impl Templates {
    pub fn new() -> Self {
        Self(compile())
    }

    pub fn render(&self, name: &str, values: Value) -> Answer {
        Ok(Html(self.text(name, values)?).into_response())
    }

    pub fn text(&self, name: &str, values: Value) -> Result<String, Problem> {
        let environment = self.0.as_ref().map_err(Problem::internal)?;
        environment.get_template(name).and_then(|it| it.render(values)).map_err(Problem::internal)
    }
}

fn compile() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_filter("number", format::number);
    environment.add_filter("entries", format::entries);
    environment.add_filter("size", format::size);
    let sources = sources![
        "audit",
        "dead-letter-list",
        "dead-letters",
        "dialogs",
        "entry",
        "layout",
        "parts",
        "pending",
        "pending-actions",
        "pending-table",
        "policy-dialogs",
        "preview",
        "problem",
        "replica-set",
        "search",
        "sign-in",
        "stream",
        "stream-activity",
        "stream-groups",
        "streams",
        "value",
        "values"
    ];
    for (name, source) in sources {
        environment.add_template(name, source)?;
    }
    Ok(environment)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_template_compiles() {
        super::compile().unwrap();
    }
}
