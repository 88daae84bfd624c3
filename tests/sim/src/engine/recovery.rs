//! Going back in time: point-in-time recovery of the database or of one PDB.

use std::sync::Arc;

use super::Engine;
use crate::Scn;

impl Engine {
    /// Ends the chosen sessions and rolls back their work.
    pub fn kill_sessions(&mut self, is_chosen: impl Fn(&super::Link) -> bool) {
        let chosen: Vec<_> = self.links.iter().filter(|(_, link)| is_chosen(link)).map(|(id, _)| *id).collect();
        for session in chosen {
            self.disconnect(session);
        }
    }

    fn forget_after(&mut self, scn: Scn, is_chosen: impl Fn(usize) -> bool + Copy) {
        Arc::make_mut(&mut self.catalog).rewind(scn, is_chosen);
        for table in self.catalog.all_at(Scn::MAX).filter(|table| is_chosen(table.container)) {
            let data = self.data.entry(table.id).or_default();
            data.rewind(scn);
            data.index_keys(table);
        }
        self.history.rewind(scn, is_chosen);
    }

    pub fn reset_logs(&mut self, scn: Scn) {
        self.kill_sessions(|_| true);
        self.switch_all_logs();
        self.forget_after(scn, |_| true);
        // Incarnations are told apart by their first SCN.
        self.clock.rewind(scn.max(self.redo.incarnation().scn));
        let stamp = self.clock.tick();
        self.redo.begin_incarnation(&stamp);
    }

    pub fn rewind_pdb(&mut self, container: usize, scn: Scn) {
        let open = self.transactions.iter().filter(|(_, transaction)| transaction.origin.container == container);
        for session in open.map(|(session, _)| *session).collect::<Vec<_>>() {
            self.disconnect(session);
        }
        self.forget_after(scn, |other| other == container);
        self.containers[container].rewinds.push((scn, self.clock.tick()));
    }
}
