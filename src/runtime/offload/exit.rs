//! Updating mapped data, and unmapping it.

use super::{
    Copy, Error, Model, Region, Release, Result, Session, Update,
    table::{Piece, Table},
};
use crate::{
    device::Extent,
    runtime::event::{Event, span},
};

/// One reference to give up.
#[derive(Debug)]
pub(super) struct Held {
    pub piece: Piece,
    /// The part of the piece that may be copied back.
    pub host: Extent,
    pub from: Copy,
    pub finalise: bool,
}

impl Session<'_> {
    /// Ends a construct.
    pub fn exit(&mut self, region: Region) -> Result<()> {
        let device = self.accelerator.number;
        span(Event::Exit { device }, || {
            self.with_table(|session, table| {
                for &(at, value) in &region.attached {
                    session.detach(table, at, value, false)?;
                }
                session.let_go(table, region.model, &region.held, true)
            })
        })
    }

    /// Gives up references that [`Session::acquire`] took.
    pub fn release(&mut self, model: Model, items: &[Release]) -> Result<()> {
        self.with_table(|session, table| {
            let mut held = vec![];
            for &item in items {
                match item {
                    Release::Detach {
                        at,
                        value,
                        finalise,
                    } => session.detach(table, at, value, finalise)?,
                    Release::Data {
                        host,
                        from,
                        finalise,
                    } => {
                        let Some(piece) = table.find(host) else {
                            continue;
                        };
                        if model == Model::OpenAcc && !piece.host.contains(host) {
                            return Err(Error::Outside {
                                wanted: host,
                                mapped: piece.host,
                            });
                        }
                        held.push(Held {
                            piece,
                            host: host.within(piece.host),
                            from,
                            finalise,
                        });
                    }
                }
            }
            session.let_go(table, model, &held, false)
        })
    }

    /// Copies mapped data. OpenMP leaves attached pointers alone, and OpenACC does not.
    pub fn update(&mut self, model: Model, items: &[Update]) -> Result<()> {
        self.with_table(|session, table| {
            for &Update {
                host,
                to_device,
                required,
            } in items
            {
                match table.find(host) {
                    Some(piece) if piece.host.contains(host) => match model {
                        Model::OpenMp => {
                            session.transfer(piece, table.copied_parts(host), to_device)?
                        }
                        Model::OpenAcc => session.transfer(piece, [host].into_iter(), to_device)?,
                    },
                    Some(piece) => {
                        return Err(Error::Outside {
                            wanted: host,
                            mapped: piece.host,
                        });
                    }
                    None if required => return Err(Error::NotMapped(host)),
                    None => {}
                }
            }
            Ok(())
        })
    }

    fn transfer(
        &mut self,
        piece: Piece,
        mut parts: impl Iterator<Item = Extent>,
        to_device: bool,
    ) -> Result<()> {
        parts.try_for_each(|part| match to_device {
            true => self.upload(piece.device(part.start), part),
            false => self.download(part, piece.device(part.start)),
        })
    }

    fn detach(&mut self, table: &mut Table, at: u64, value: u64, finalise: bool) -> Result<()> {
        let holder = table.find_holder(at);
        let state = table
            .pointers
            .get_mut(&at)
            .filter(|state| state.attachments > 0);
        if let Some((piece, state)) = holder.zip(state) {
            state.attachments = if finalise { 0 } else { state.attachments - 1 };
            if state.attachments == 0 {
                self.store(piece.device(at), value)?;
            }
        }
        Ok(())
    }

    /// Counts down, then copies, then removes, so that the order of clauses does not matter.
    fn let_go(
        &mut self,
        table: &mut Table,
        model: Model,
        held: &[Held],
        structured: bool,
    ) -> Result<()> {
        let operation = table.operation;
        for item in held {
            let Some(mapping) = table.mapping(item.piece.mapping) else {
                continue;
            };
            let first = std::mem::replace(&mut mapping.counted, operation) != operation;
            let (count, step) = match model {
                Model::OpenMp => (&mut mapping.dynamic, first.into()),
                Model::OpenAcc if structured => (&mut mapping.structured, 1),
                Model::OpenAcc => (&mut mapping.dynamic, 1),
            };
            *count = if item.finalise {
                0
            } else {
                count.saturating_sub(step)
            };
        }
        for item in held {
            let Some(mapping) = table.mapping(item.piece.mapping) else {
                continue;
            };
            if item.from == Copy::Always || (item.from == Copy::AtEdge && mapping.is_unused()) {
                self.transfer(item.piece, table.copied_parts(item.host), false)?;
            }
        }
        for Held { piece, .. } in held {
            if table
                .mapping(piece.mapping)
                .is_some_and(|mapping| mapping.is_unused())
            {
                for piece in table.pieces_of(piece.mapping) {
                    self.accelerator.unmapped(piece);
                }
                if let Some(block) = table.remove(piece.mapping) {
                    self.free_later(block.0);
                }
            }
        }
        Ok(())
    }
}
