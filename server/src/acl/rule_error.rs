//! Why a rule or a change of users is refused, in Redis's words where it has them.

/// What is wrong with one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    BadHash,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error("A user has at most {0} passwords")]
    TooManyPasswords(usize),
    #[error("A user or selector has at most {0} rules on commands")]
    TooManyRules(usize),
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error("Valkey's rules on databases (db=, resetdbs) are not supported")]
    Databases,
    #[error(
        "Adding a pattern after the * pattern (or the 'all{0}' flag) is not valid and does not \
         have any effect. Try 'reset{0}' to start with an empty list of {1}"
    )]
    PatternAfterAll(&'static str, &'static str),
    #[error("Unmatched parenthesis")]
    OpenSelector,
}

/// Why users were left as they were.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UserError {
    /// The rule at `index` among those given is wrong.
    #[error("{error}")]
    Rule { index: usize, error: RuleError },
    #[error("Usernames can't contain spaces or null characters")]
    BadName,
    #[error("The 'default' user cannot be removed")]
    RemovingDefault,
    #[error("protected mode keeps the default user from having no password on this address")]
    Unprotected,
}
