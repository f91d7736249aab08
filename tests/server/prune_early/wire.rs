//! A client that sends the extended protocol's messages one by one, as no driver does.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use bytes::BytesMut;
use postgres::fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use crate::harness::Server;

pub struct Wire {
    socket: UnixStream,
    outgoing: BytesMut,
    incoming: BytesMut,
    /// The last `TimeZone` that the server has reported.
    pub zone: String,
}

impl Wire {
    pub fn new(server: &Server) -> Self {
        let socket = UnixStream::connect(server.dir().join(".s.PGSQL.5432")).unwrap();
        let mut wire = Self {
            socket,
            outgoing: BytesMut::new(),
            incoming: BytesMut::new(),
            zone: String::new(),
        };
        frontend::startup_message([("user", "postgres")], &mut wire.outgoing).unwrap();
        wire.answer();
        wire
    }

    /// `types` are the OIDs of the parameters' types.
    pub fn parse(&mut self, statement: &str, sql: &str, types: &[u32]) -> &mut Self {
        frontend::parse(statement, sql, types.iter().copied(), &mut self.outgoing).unwrap();
        self
    }

    pub fn bind(&mut self, portal: &str, statement: &str, values: &[Option<&str>]) -> &mut Self {
        let write = |value: &Option<&str>, to: &mut BytesMut| {
            to.extend_from_slice(value.unwrap_or_default().as_bytes());
            Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
        };
        assert!(
            frontend::bind(portal, statement, [], values, write, [], &mut self.outgoing).is_ok()
        );
        frontend::describe(b'P', portal, &mut self.outgoing).unwrap();
        self
    }

    pub fn execute(&mut self, portal: &str) -> &mut Self {
        frontend::execute(portal, 0, &mut self.outgoing).unwrap();
        self
    }

    /// `kind` is `S` for a statement, and `P` for a portal.
    pub fn close(&mut self, kind: u8, name: &str) -> &mut Self {
        frontend::close(kind, name, &mut self.outgoing).unwrap();
        self
    }

    /// Sends Sync, and gives all that came of the messages so far.
    pub fn sync(&mut self) -> String {
        frontend::sync(&mut self.outgoing);
        self.answer()
    }

    /// The same with a Query message.
    pub fn ask(&mut self, sql: &str) -> String {
        frontend::query(sql, &mut self.outgoing).unwrap();
        self.answer()
    }

    /// The rows in sorted order, and then any error.
    fn answer(&mut self) -> String {
        self.socket.write_all(&self.outgoing.split()).unwrap();
        let (mut rows, mut error) = (Vec::new(), None);
        loop {
            match Message::parse(&mut self.incoming).unwrap() {
                Some(Message::ReadyForQuery(_)) => break,
                Some(Message::DataRow(row)) => {
                    let text =
                        |range: Option<_>| range.map_or(&b"NULL"[..], |it| &row.buffer()[it]);
                    let values: Vec<_> = row.ranges().map(|it| Ok(text(it))).collect().unwrap();
                    rows.push(String::from_utf8(values.join(&b'|')).unwrap());
                }
                Some(Message::ErrorResponse(body)) => {
                    let fields = body.fields().filter(|it| Ok(b"CM".contains(&it.type_())));
                    let texts: Vec<_> =
                        fields.map(|it| Ok(it.value_bytes().to_vec())).collect().unwrap();
                    error = Some(String::from_utf8(texts.join(&b": "[..])).unwrap());
                }
                Some(Message::ParameterStatus(it)) if it.name().unwrap() == "TimeZone" => {
                    self.zone = it.value().unwrap().into();
                }
                Some(_) => {}
                None => {
                    let mut bytes = [0; 8192];
                    let count = self.socket.read(&mut bytes).unwrap();
                    assert!(count > 0, "connection lost after {error:?}");
                    self.incoming.extend_from_slice(&bytes[..count]);
                }
            }
        }
        rows.sort();
        rows.into_iter().chain(error).collect::<Vec<_>>().join("\n")
    }
}
