//! Defines Tiger's syntax tree. Spans point into the source, and are empty in a generated tree.

use phizz_ir::Span;

#[derive(Clone, Debug)]
pub enum Program {
    /// One expression, the body of `@main`.
    Expression(Expr),
    /// A list of declarations. Its variables, and its functions over integers, are exported.
    Declarations(Vec<Decl>),
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Decl {
    /// `type name = array of element`, or without `array of`, an alias.
    Type {
        name: Name,
        is_array: bool,
        of: Name,
    },
    Var {
        name: Name,
        ty: Option<Name>,
        init: Expr,
    },
    Function(FunctionDecl),
}

#[derive(Clone, Debug)]
pub struct FunctionDecl {
    pub name: Name,
    /// Each parameter and its type.
    pub params: Vec<(Name, Name)>,
    pub result: Option<Name>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Box<ExprKind>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Int(i64),
    /// A string, which is allowed only as the argument of `print`.
    String(Vec<u8>),
    Variable(Name),
    Index {
        array: Expr,
        index: Expr,
    },
    /// The target is a variable or an index.
    Assign {
        target: Expr,
        value: Expr,
    },
    Negate(Expr),
    Binary(Operator, Expr, Expr),
    Call {
        callee: Name,
        arguments: Vec<Expr>,
    },
    NewArray {
        ty: Name,
        length: Expr,
        fill: Expr,
    },
    Sequence(Vec<Expr>),
    If {
        condition: Expr,
        then: Expr,
        otherwise: Option<Expr>,
    },
    While {
        condition: Expr,
        body: Expr,
    },
    For {
        counter: Name,
        from: Expr,
        to: Expr,
        body: Expr,
    },
    Break,
    Let {
        decls: Vec<Decl>,
        body: Vec<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Add,
    Sub,
    Mul,
    Div,
}

impl Operator {
    pub const ALL: [Operator; 12] = {
        use Operator::*;
        [Or, And, Eq, Ne, Lt, Le, Gt, Ge, Add, Sub, Mul, Div]
    };

    pub fn symbol(self) -> &'static str {
        ["|", "&", "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/"][self as usize]
    }

    /// An operator with a higher precedence binds more tightly.
    pub fn precedence(self) -> u8 {
        match self {
            Operator::Or => 1,
            Operator::And => 2,
            Operator::Add | Operator::Sub => 4,
            Operator::Mul | Operator::Div => 5,
            _ => 3,
        }
    }

    pub fn is_comparison(self) -> bool {
        self.precedence() == Operator::Eq.precedence()
    }
}

impl From<ExprKind> for Expr {
    fn from(kind: ExprKind) -> Expr {
        Expr { kind: Box::new(kind), span: 0..0 }
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Name {
        Name { text: text.to_owned(), span: 0..0 }
    }
}
