//! Reading and writing server-sent events, within a size limit.

use axum::body::Bytes;

use super::message::MAX_MESSAGE_BYTES;

/// An event's data, and the last id by then.
pub(super) type Event = (Vec<u8>, Option<String>);

#[derive(Default)]
pub(super) struct Decoder {
    line: Vec<u8>,
    data: Vec<u8>,
    follows_return: bool,
    /// Where the server can resume the stream.
    pub(super) last_id: Option<String>,
    /// How long it asks a client to wait before that.
    pub(super) retry_ms: Option<u64>,
}

impl Decoder {
    /// The events that `chunk` completes.
    pub(super) fn take(&mut self, chunk: &[u8]) -> Result<Vec<Event>, String> {
        let mut events = Vec::new();
        for &byte in chunk {
            match (byte, std::mem::replace(&mut self.follows_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\n' | b'\r', _) if self.line.is_empty() => {
                    let data = std::mem::take(&mut self.data);
                    events.extend(
                        (!data.trim_ascii().is_empty()).then(|| (data, self.last_id.clone())),
                    );
                }
                (b'\n' | b'\r', _) => self.end_line(),
                _ => self.line.push(byte),
            }
        }
        if self.line.len() + self.data.len() > MAX_MESSAGE_BYTES {
            return Err("sent a message of over 32 MiB".into());
        }
        Ok(events)
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let text = |field: &[u8]| Some(str::from_utf8(line.strip_prefix(field)?).ok()?.trim());
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend(data.strip_prefix(b" ").unwrap_or(data).iter().chain(b"\n"));
        } else if let Some(id) = text(b"id:") {
            self.last_id = Some(id.into());
        } else if let Some(retry) = text(b"retry:") {
            self.retry_ms = retry.parse().ok();
        }
    }
}

/// `message` is on one line.
pub(super) fn encode(message: &[u8], id: Option<&str>) -> Bytes {
    let id = id.map(|id| format!("id: {id}\n")).unwrap_or_default();
    [id.as_bytes(), b"event: message\ndata: ", message, b"\n\n"].concat().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_of_over_32_mib_ends_the_stream() {
        let mut decoder = Decoder { line: vec![0; (32 << 20) - 1], ..Decoder::default() };
        assert!(decoder.take(b"x").is_ok());
        assert!(decoder.take(b"x").is_err());
    }
}
