//! What an agent asks to do.

use super::filter::Sketch;
use super::scope::{Broken, Scope, check_action, check_segment};
use crate::value::InvalidValue;

/// One action, on at most one resource. Parsing notes what the indexes will ask for, and allocates nothing.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    text: &'a str,
    pub(super) scope: Scope<'a>,
    pub(super) sketch: Sketch,
    /// Where each of the resource's first segments ends.
    ends: [u16; INDEXED_DEPTH],
    depth: usize,
}

/// How many leading segments of a resource the index of capabilities tells apart.
pub(super) const INDEXED_DEPTH: usize = 8;

impl<'a> Request<'a> {
    /// Checks that `text` is a request.
    pub fn parse(text: &'a str) -> Result<Self, InvalidValue> {
        Self::check(text).map_err(|rule| InvalidValue::new(text, "a request", rule))
    }

    /// The part before the colon.
    pub fn action(&self) -> &'a str {
        self.scope.action
    }

    pub(crate) fn check(text: &'a str) -> Result<Self, Broken> {
        if text.len() > 4096 {
            return Err("it is longer than 4,096 bytes");
        }
        let scope = Scope::parse_outline(text)?;
        check_action(scope.action)?;
        Self::survey(text, scope)
    }

    /// `scope` is `text`, split.
    pub(super) fn survey(text: &'a str, scope: Scope<'a>) -> Result<Self, Broken> {
        let mut request =
            Self { text, scope, sketch: Sketch::default(), ends: [0; INDEXED_DEPTH], depth: 0 };
        let mut start = 0;
        for segment in scope.segments() {
            check_segment(request.depth, segment)?;
            request.sketch.add_segment(segment);
            if let Some(end) = request.ends.get_mut(request.depth) {
                *end = u16::try_from(start + segment.len()).map_err(|_| "it is too long")?;
            }
            start += segment.len() + 1;
            request.depth += 1;
        }
        Ok(request)
    }

    /// The action, and then one of the resource's [prefixes](Self::prefix) unless that is empty.
    pub(super) fn text_through(&self, prefix: &[u8]) -> &'a [u8] {
        let length = self.scope.action.len() + usize::from(!prefix.is_empty()) + prefix.len();
        self.text.as_bytes().get(..length).unwrap_or_default()
    }

    /// The resource's first `depth` segments, if it has that many.
    pub(super) fn prefix(&self, depth: usize) -> Option<&'a [u8]> {
        let Some(last) = depth.checked_sub(1) else { return Some(&[]) };
        let end = self.ends.get(last).filter(|_| last < self.depth)?;
        self.scope.resource?.as_bytes().get(..usize::from(*end))
    }
}

#[cfg(test)]
mod tests {
    use super::Request;

    /// Were one cut elsewhere, a capability whose hash collides could cover what it does not name.
    #[test]
    fn a_request_is_cut_only_after_its_action_or_a_whole_segment() {
        let request = Request::parse("net.get:host/data").unwrap();
        let cuts = [0, 1, 2, 3].map(|depth| {
            request
                .prefix(depth)
                .map(|prefix| str::from_utf8(request.text_through(prefix)).unwrap())
        });
        assert_eq!(cuts, [Some("net.get"), Some("net.get:host"), Some("net.get:host/data"), None]);
    }
}
