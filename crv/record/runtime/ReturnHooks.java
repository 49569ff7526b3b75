package crv.recorder;

import aj.org.objectweb.asm.ClassReader;
import aj.org.objectweb.asm.ClassVisitor;
import aj.org.objectweb.asm.ClassWriter;
import aj.org.objectweb.asm.MethodVisitor;
import aj.org.objectweb.asm.Opcodes;

/**
 * Makes each constructor, and each method that returns an object, pass its result to
 * `Owners.returned`. Advice would miss bridge methods, and would add members to nearly every class.
 */
final class ReturnHooks extends ClassVisitor implements Unwatched {
    private static final String HOOK = "(Ljava/lang/Object;Ljava/lang/String;I)V";

    private final String className;

    private ReturnHooks(String path, ClassWriter writer) throws ReflectiveOperationException {
        super(MethodReferences.newestApi(), writer);
        className = path.replace('/', '.');
    }

    static byte[] add(byte[] code) throws ReflectiveOperationException {
        ClassReader reader = new ClassReader(code);
        ClassWriter writer = new ClassWriter(reader, 0);
        reader.accept(new ReturnHooks(reader.getClassName(), writer), 0);
        return writer.toByteArray();
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String raw, String type, String[] thrown) {
        MethodVisitor next = super.visitMethod(access, name, raw, type, thrown);
        boolean returnsObject = raw.endsWith(";") && !raw.endsWith(")Ljava/lang/String;");
        return returnsObject || name.equals("<init>") ? new Hook(api, next, className + "." + name) : next;
    }

    private static final class Hook extends MethodVisitor implements Unwatched {
        private final String method;
        private boolean hasThis = true; // An optimiser may reuse its variable.

        Hook(int api, MethodVisitor next, String method) {
            super(api, next);
            this.method = method;
        }

        @Override
        public void visitVarInsn(int opcode, int variable) {
            hasThis &= variable != 0 || opcode == Opcodes.ALOAD;
            super.visitVarInsn(opcode, variable);
        }

        @Override
        public void visitFrame(int kind, int count, Object[] locals, int height, Object[] stack) {
            hasThis &= kind != Opcodes.F_FULL || count > 0 && locals[0] != Opcodes.TOP;
            super.visitFrame(kind, count, locals, height, stack);
        }

        @Override
        public void visitInsn(int opcode) {
            if (opcode == Opcodes.ARETURN) {
                super.visitInsn(Opcodes.DUP);
                callHook();
            } else if (opcode == Opcodes.RETURN && hasThis) {
                super.visitVarInsn(Opcodes.ALOAD, 0);
                callHook();
            }
            super.visitInsn(opcode);
        }

        @Override
        public void visitMaxs(int height, int locals) {
            super.visitMaxs(height + 3, locals);
        }

        private void callHook() {
            super.visitLdcInsn(method);
            super.visitIntInsn(Opcodes.SIPUSH, method.hashCode() & Owners.HASHES - 1);
            super.visitMethodInsn(Opcodes.INVOKESTATIC, "crv/recorder/Owners", "returned", HOOK, false);
        }
    }
}
