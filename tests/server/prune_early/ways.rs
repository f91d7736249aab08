//! Every way to run a statement that has code of its own, with a plan for one run or a generic one.

use crate::harness::{Server, Session};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    Simple,
    Bind,
    Execute,
    Static,
    Dynamic,
    Cursor,
    Function,
}

#[derive(Clone, Copy, Debug)]
pub struct Way {
    pub caller: Caller,
    pub is_generic: bool,
}

/// Runs a statement that returns ids, and gives those.
pub type Run = Box<dyn Fn(&mut Session) -> String + Send + Sync>;

impl Way {
    pub const SIMPLE: Self = Self { caller: Caller::Simple, is_generic: false };
    pub const PREPARED: Self = Self { caller: Caller::Bind, is_generic: true };

    /// Those with a plan for one run.
    pub fn once() -> impl Iterator<Item = Self> {
        Self::all().filter(|way| !way.is_generic)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        use Caller::{Bind, Cursor, Dynamic, Execute, Function, Simple, Static};
        let once = [Simple, Bind, Execute, Static, Dynamic, Cursor, Function];
        let generic = [Bind, Execute, Static, Cursor, Function];
        let once = once.map(|caller| Self { caller, is_generic: false });
        once.into_iter().chain(generic.map(|caller| Self { caller, is_generic: true }))
    }

    /// An injection point that comes after its locks and any planning, and before its snapshot.
    pub fn window(self) -> &'static str {
        if self.is_generic { "bulk-locks-granted" } else { "pruned-while-planning" }
    }

    /// A new session that has run `setup`, and in which the next run of `sql` is pruned in this way.
    pub fn prepare(self, server: &Server, setup: &str, sql: &str) -> (Session, Run) {
        let mut db = server.session();
        db.run(setup);
        let mut function = |language, body: String| {
            let head = "create function pg_temp.f() returns setof int8 language";
            db.run(&format!("{head} {language} as $f$ {body} $f$"));
            "select pg_temp.f()".to_owned()
        };
        let call = match self.caller {
            Caller::Simple | Caller::Bind => sql.into(),
            Caller::Static => function("plpgsql", format!("begin return query {sql}; end")),
            Caller::Dynamic => {
                function("plpgsql", format!("begin return query execute $q${sql}$q$; end"))
            }
            Caller::Cursor => function(
                "plpgsql",
                format!("declare n int8; begin for n in {sql} loop return next n; end loop; end"),
            ),
            Caller::Function => function("sql", sql.into()),
            Caller::Execute => {
                db.run(&format!("prepare q as {sql}"));
                "execute q".into()
            }
        };
        let run: Run = match self.caller {
            Caller::Bind => {
                let statement = db.client.prepare(sql).unwrap();
                Box::new(move |db| {
                    let rows = db.client.query(&statement, &[]).unwrap();
                    rows.iter()
                        .map(|row| row.get::<_, i64>(0).to_string())
                        .collect::<Vec<_>>()
                        .join("\n")
                })
            }
            _ => Box::new(move |db| db.ask(&call)),
        };
        // The first plan is for one run, and the second is made with all its locks.
        if self.is_generic {
            (0..2).for_each(|_| drop(run(&mut db)));
        }
        (db, run)
    }
}

/// A statement that reads the rows which meet `condition`, and one that updates them.
pub fn statements(condition: &str) -> [String; 2] {
    [
        format!("select id from e where {condition}"),
        format!("update e set v = v + 1 where {condition} returning id"),
    ]
}
