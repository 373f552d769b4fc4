//! andon as its users meet it: the real binary, git, SQLite, bubblewrap and agent CLIs.
//! Only the model is scripted.
#![cfg(test)]

#[macro_use]
mod support;

mod agents;
mod bad_input;
mod budget;
mod docs;
mod gates;
mod isolation;
mod layers;
mod lines;
mod merging;
mod real_projects;
mod runs;
mod scanning;
mod setting_up;
mod stopping;
mod waiving;
