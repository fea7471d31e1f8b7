//! The commands of seats and principals. Each person has their own home folder, and only their own key.

mod acts;
mod as_saved;
mod break_glass;
mod cosigning;
mod entries;
mod faults;
mod founding;
mod help;
mod keys;
mod limits;
mod manual;
mod peers;
mod recovery;
mod review;
mod rig;
#[cfg(target_os = "linux")]
mod terminal;
mod verify;
mod watch;
