//! XML as Visual Studio reads it, where the letter case of names does not matter.

use std::rc::Rc;

use roxmltree::{Document, Node};

use super::ProjectError;

/// The parser follows elements by recursion, so deeper nesting could overflow the stack.
const MAX_DEPTH: usize = 200;

/// An element that outlives its file's text, as the settings of a property sheet must.
pub(super) struct Element {
    /// In lower case.
    pub name: String,
    attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Rc<Element>>,
}

/// The root element.
pub(super) fn parse(text: &str) -> Result<Rc<Element>, ProjectError> {
    let text = &text[text.find('<').unwrap_or_default()..].replace(crate::formats::NO_BREAK_SPACES, " ");
    if depth_of(text) > MAX_DEPTH {
        return Err(ProjectError::TooDeep);
    }
    let document = Document::parse(text).map_err(ProjectError::BadXml)?;
    Ok(Element::of(document.root_element()))
}

/// How deeply the elements are nested, judged by their tags alone.
fn depth_of(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    for after_bracket in text.split('<').skip(1) {
        let tag = after_bracket.split('>').next().unwrap_or_default();
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag.starts_with(['?', '!']) && !tag.ends_with('/') {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
}

impl Element {
    fn of(node: Node<'_, '_>) -> Rc<Self> {
        let text: String = node.children().filter(Node::is_text).filter_map(|child| child.text()).collect();
        let attributes = node.attributes().map(|found| (found.name().to_owned(), found.value().trim().to_owned()));
        Rc::new(Self {
            name: node.tag_name().name().to_ascii_lowercase(),
            attributes: attributes.collect(),
            text: text.trim().to_owned(),
            children: node.children().filter(Node::is_element).map(Self::of).collect(),
        })
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(found, _)| found.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    pub fn children_named(&self, name: &'static str) -> impl Iterator<Item = &Element> {
        self.children.iter().map(Rc::as_ref).filter(move |child| child.is(name))
    }
}
