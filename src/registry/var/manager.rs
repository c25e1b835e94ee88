//! A caller's handle to a table of variables, with the allocator that this caller goes through.

use std::sync::Arc;

use super::allocator::Allocator;
use super::table::{Disposal, VariableTable};
use crate::error::Result;
use crate::sync::{LiveSet, Membership};

static TABLES: LiveSet<VariableTable> = LiveSet::new();

pub fn tables() -> Vec<Arc<VariableTable>> {
    TABLES.snapshot()
}

/// The last handle to a table frees its variables.
pub struct Manager {
    pub table: Arc<VariableTable>,
    pub allocator: Arc<Allocator>,
    /// Shared by the handles and by nothing else, so it counts them. `None` only while this one is dropped.
    membership: Option<Arc<Membership<VariableTable>>>,
}

impl Manager {
    pub fn new(allocator: &Arc<Allocator>, session: Option<u64>) -> Self {
        let table = Arc::new(VariableTable::new(allocator.family.clone(), session));
        Self { membership: Some(Arc::new(TABLES.add(table.clone()))), table, allocator: allocator.clone() }
    }

    /// Another handle to the same table. It goes through `allocator` if that is of the table's family.
    pub(super) fn share(&self, allocator: Option<&Arc<Allocator>>) -> Self {
        let allocator =
            allocator.filter(|other| other.is_related_to(&self.allocator)).unwrap_or(&self.allocator);
        Self { table: self.table.clone(), allocator: allocator.clone(), membership: self.membership.clone() }
    }

    pub fn finalize(&self, disposal: Disposal) -> Result<()> {
        self.table.finalize(&self.allocator, disposal)
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        if let Some(_last) = self.membership.take().and_then(Arc::into_inner) {
            let _logged = self.finalize(Disposal::Free);
        }
    }
}
