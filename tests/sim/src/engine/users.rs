//! Users, logins and privileges.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::catalog::Table;
use super::{Context, Engine, Link};
use crate::error::{Result, fail, raise};
use crate::miner::Miner;
use crate::session::Interrupter;
use crate::sql::{Name, Parser};
use crate::value::Nls;
use crate::{Options, PASSWORD, Topology};

const FAILED_LOGIN_ATTEMPTS: u32 = 10;

const CONNECTOR_GRANTS: [&str; 7] = [
    "CREATE SESSION",
    "SET CONTAINER",
    "LOGMINING",
    "EXECUTE_CATALOG_ROLE",
    "SELECT_CATALOG_ROLE",
    "SELECT ANY TABLE",
    "FLASHBACK ANY TABLE",
];

pub(crate) struct User {
    password: String,
    /// Where a local user lives.
    pub container: Option<usize>,
    /// Each privilege or role, and the one container it is confined to, if any.
    grants: Vec<(String, Option<usize>)>,
    /// Whether the root's views show this user the rows of PDBs.
    pub container_data: bool,
    failed_logins: u32,
}

pub(crate) fn connector_name(topology: &Topology) -> &'static str {
    if matches!(topology, Topology::Cdb(_)) { "C##REDOTAP" } else { "REDOTAP" }
}

impl User {
    pub fn granted(grants: &[&str]) -> Self {
        let grants = grants.iter().map(|grant| (grant.to_string(), None)).collect();
        Self { password: PASSWORD.into(), container: None, grants, container_data: true, failed_logins: 0 }
    }

    pub fn ready_made(options: &Options) -> BTreeMap<Name, Self> {
        let rds = options.topology.is_rds().then_some("RDSADMIN");
        let admins =
            ["SYSTEM", "APP", "OTHER"].into_iter().chain(rds).map(|name| (name.into(), Self::granted(&["DBA"])));
        admins.chain([(connector_name(&options.topology).into(), Self::granted(&CONNECTOR_GRANTS))]).collect()
    }

    pub fn grants_in(&self, container: usize) -> impl Iterator<Item = &str> {
        let valid = self.grants.iter().filter(move |(_, only)| only.is_none_or(|only| only == container));
        valid.map(|(grant, _)| grant.as_str())
    }

    pub fn holds_any(&self, container: usize, wanted: &[&str]) -> bool {
        self.grants_in(container).any(|grant| grant == "DBA" || wanted.contains(&grant))
    }

    pub fn lives_in(&self, container: usize) -> bool {
        self.container.is_none_or(|home| home == container)
    }
}

impl Engine {
    pub fn login(&mut self, name: &str, password: &str, service: &str) -> Result<Context> {
        let name: Name = name.to_uppercase().into();
        let is_connector = !self.users.get(&name).is_some_and(|user| user.holds_any(0, &[]));
        if is_connector {
            self.counters.logins += 1;
            self.faults.admit()?;
        }
        let is_reachable = |container: &usize| *container > 0 || !matches!(self.options.topology, Topology::RdsCdb(_));
        let Some(container) = self.find_service(service).filter(is_reachable) else {
            return fail(12514, "TNS:listener does not currently know of service requested in connect descriptor");
        };
        if !self.containers[container].is_open {
            return fail(1109, "database not open");
        }
        let Some(user) = self.users.get_mut(&name).filter(|user| user.lives_in(container)) else {
            return raise(1017);
        };
        if user.failed_logins >= FAILED_LOGIN_ATTEMPTS {
            return fail(28000, "The account is locked.");
        }
        if user.password != password {
            user.failed_logins += 1;
            self.counters.wrong_passwords += 1;
            return raise(1017);
        }
        user.failed_logins = 0;
        if !user.holds_any(container, &["CREATE SESSION", "CONNECT"]) {
            return fail(1045, format!("user {name} lacks CREATE SESSION privilege; logon denied"));
        }
        self.last_session += 1;
        self.links.insert(self.last_session, Link { thread: 1, is_connector, interrupter: Interrupter::default() });
        Ok(Context {
            id: self.last_session,
            schema: name.clone(),
            user: name,
            container,
            thread: 1,
            edition: self.containers[container].default_edition.clone(),
            nls: Arc::new(Nls::new(self.options.charset, self.options.utc_offset_minutes)),
            savepoints: Vec::new(),
            miner: Miner::default(),
            is_connector,
        })
    }

    pub fn holds_any(&self, context: &Context, wanted: &[&str]) -> bool {
        self.users[&context.user].holds_any(context.container, wanted)
    }

    pub fn require_any(&self, context: &Context, wanted: &[&str]) -> Result<()> {
        if self.holds_any(context, wanted) { Ok(()) } else { raise(1031) }
    }

    pub fn require_ownership(&self, context: &Context, owner: &Name) -> Result<()> {
        if *owner == context.user { Ok(()) } else { self.require_any(context, &[]) }
    }

    pub fn may_read(&self, context: &Context, table: &Table) -> bool {
        let on_table = |right| format!("{right} ON {}.{}", table.owner, table.name);
        table.owner == context.user
            || self.holds_any(context, &["SELECT ANY TABLE", "READ ANY TABLE"])
            || self.holds_any(context, &[&on_table("SELECT"), &on_table("READ")])
    }

    pub(super) fn create_user(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let name = parser.name()?;
        parser.expect("IDENTIFIED BY")?;
        let password = parser.password()?;
        let is_common = self.options.topology.is_cdb() && context.container == 0;
        if is_common != name.starts_with("C##") && self.options.topology.is_cdb() {
            return fail(if is_common { 65096 } else { 65094 }, "invalid common or local user or role name");
        }
        if self.users.contains_key(&name) {
            return fail(1920, format!("user name '{name}' conflicts with another user or role name"));
        }
        let container = (!is_common).then_some(context.container);
        self.users.insert(name, User { password, container, container_data: false, ..User::granted(&[]) });
        Ok(())
    }

    pub(super) fn drop_user(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let name = parser.name()?;
        parser.finish()?;
        self.user_mut(context, &name)?;
        self.users.remove(&name);
        Ok(())
    }

    fn user_mut(&mut self, context: &Context, name: &str) -> Result<&mut User> {
        match self.users.get_mut(name).filter(|user| user.lives_in(context.container)) {
            Some(user) => Ok(user),
            None => fail(1917, format!("user or role '{name}' does not exist")),
        }
    }

    pub(super) fn alter_user(&mut self, context: &Context, parser: &mut Parser) -> Result<()> {
        let user = self.user_mut(context, &parser.name()?)?;
        while !parser.is_done() {
            match parser.eat_any(&[
                "IDENTIFIED BY",
                "ACCOUNT LOCK",
                "ACCOUNT UNLOCK",
                "SET CONTAINER_DATA = ALL",
                "SET CONTAINER_DATA = DEFAULT",
            ]) {
                Some("IDENTIFIED BY") => user.password = parser.password()?,
                Some("ACCOUNT LOCK") => user.failed_logins = FAILED_LOGIN_ATTEMPTS,
                Some("ACCOUNT UNLOCK") => user.failed_logins = 0,
                Some(_) if context.container > 0 => return raise(65040),
                Some(setting) => user.container_data = setting.ends_with("ALL"),
                None => parser.skip(),
            }
        }
        Ok(())
    }

    /// GRANT or REVOKE.
    pub(super) fn change_grants(&mut self, context: &Context, parser: &mut Parser, is_grant: bool) -> Result<()> {
        let preposition = if is_grant { "TO" } else { "FROM" };
        let mut rights = parser.list(|parser| {
            let mut words = vec![parser.word()?];
            while !parser.at(",") && !parser.at("ON") && !parser.at(preposition) {
                words.push(parser.word()?);
            }
            Ok(words.join(" "))
        })?;
        if parser.eat("ON") {
            let name = parser.object_name()?;
            let object = match self.table(context, &name) {
                Ok(table) => format!("{}.{}", table.owner, table.name),
                Err(_) if self.options.topology.is_rds() && is_sys_object(&name.name) => {
                    return raise(1031);
                }
                Err(_) if name.name.starts_with("V$") || name.name.starts_with("GV$") => {
                    return fail(2030, "can only select from fixed tables/views");
                }
                Err(_) if is_sys_object(&name.name) => format!("SYS.{}", name.name),
                Err(error) => return Err(error),
            };
            rights = rights.iter().map(|right| format!("{right} ON {object}")).collect();
        }
        parser.expect(preposition)?;
        let grantees = parser.list(Parser::word)?;
        let everywhere = parser.eat_any(&["CONTAINER = ALL", "CONTAINER = CURRENT"]) == Some("CONTAINER = ALL");
        parser.finish()?;
        if everywhere && (context.container > 0 || !self.options.topology.is_cdb()) {
            return fail(65050, "common DDLs only allowed in root");
        }
        for grantee in grantees {
            let grants = &mut self.user_mut(context, &grantee)?.grants;
            if is_grant {
                grants.extend(rights.iter().map(|right| (right.clone(), (!everywhere).then_some(context.container))));
            } else {
                grants.retain(|(grant, _)| !rights.contains(grant));
            }
        }
        Ok(())
    }

    pub(super) fn grant_sys_object(
        &mut self,
        context: &Context,
        object: &str,
        grantee: &str,
        right: &str,
    ) -> Result<()> {
        if !is_sys_object(object) {
            return raise(942);
        }
        self.user_mut(context, grantee)?.grants.push((format!("{right} ON SYS.{object}"), None));
        Ok(())
    }
}

fn is_sys_object(name: &str) -> bool {
    ["DBMS_LOGMNR", "DBMS_LOGMNR_D"].contains(&name) || crate::views::exists(name)
}
