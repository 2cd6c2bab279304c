#[derive(Clone, Copy)]
pub(crate) struct Row<'a>(&'a [u32]);
impl<'a> Row<'a> {
    pub fn property(self, _: usize) -> &'a [u32] {
        self.0
    }
}
