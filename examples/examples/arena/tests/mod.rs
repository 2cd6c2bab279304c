mod commands;
mod rules;
mod views;
