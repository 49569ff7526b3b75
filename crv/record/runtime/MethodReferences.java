package crv.recorder;

import aj.org.objectweb.asm.ClassReader;
import aj.org.objectweb.asm.ClassVisitor;
import aj.org.objectweb.asm.ClassWriter;
import aj.org.objectweb.asm.Handle;
import aj.org.objectweb.asm.Label;
import aj.org.objectweb.asm.MethodVisitor;
import aj.org.objectweb.asm.Opcodes;
import aj.org.objectweb.asm.Type;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;

/**
 * Turns each method reference that releases something, such as `pool::shutdown`, into a lambda.
 * AspectJ sees no call in a reference, so what it releases would seem to leak.
 */
final class MethodReferences extends ClassVisitor implements Unwatched {
    private static final List<String> RELEASES = Arrays.asList("close", "unlock", "shutdown", "shutdownNow");
    private static final String FACTORY = "java/lang/invoke/LambdaMetafactory";
    private static final int FLAGS = Opcodes.ACC_PRIVATE | Opcodes.ACC_STATIC | Opcodes.ACC_SYNTHETIC;
    // A receiver is passed as an Object, so that reflection on the class loads no further type.
    private static final Type OBJECT = Type.getType(Object.class);
    private static final int FIRST_NUMBER = 100_000; // No class can have so many lambdas of its own.

    private final ClassReader reader;
    private int number = FIRST_NUMBER;

    private MethodReferences(ClassReader reader, ClassWriter writer) throws ReflectiveOperationException {
        super(newestApi(), writer);
        this.reader = reader;
    }

    /** Returns the code with lambdas in place of such references, or the same array if it has none. */
    static byte[] asLambdas(byte[] code) throws ReflectiveOperationException {
        String text = new String(code, StandardCharsets.ISO_8859_1);
        if (!text.contains(FACTORY) || RELEASES.stream().noneMatch(text::contains)) {
            return code;
        }
        ClassReader reader = new ClassReader(code);
        ClassWriter writer = new ClassWriter(reader, 0);
        MethodReferences references = new MethodReferences(reader, writer);
        reader.accept(references, 0);
        return references.number == FIRST_NUMBER ? code : writer.toByteArray();
    }

    /** Returns the newest API of AspectJ's copy of ASM. An older one refuses newer features. */
    static int newestApi() throws IllegalAccessException {
        int api = 0;
        for (Field field : Opcodes.class.getFields()) {
            if (field.getName().matches("ASM\\d+")) {
                api = Math.max(api, field.getInt(null));
            }
        }
        return api;
    }

    @Override
    public MethodVisitor visitMethod(int access, String method, String raw, String type, String[] thrown) {
        return new MethodVisitor(api, super.visitMethod(access, method, raw, type, thrown)) {
            private int line;

            @Override
            public void visitLineNumber(int number, Label start) {
                super.visitLineNumber(line = number, start);
            }

            @Override
            public void visitInvokeDynamicInsn(String name, String site, Handle factory, Object... given) {
                // The other factory makes serialisable lambdas, which are stored by their method's name.
                boolean isPlain = factory.getOwner().equals(FACTORY) && factory.getName().equals("metafactory");
                if (isPlain && isRelease((Handle) given[1])) {
                    given = new Object[] {given[0], addLambda((Handle) given[1], method, line), given[2]};
                    if (Type.getArgumentTypes(site).length == 1) {
                        site = Type.getMethodDescriptor(Type.getReturnType(site), OBJECT);
                    }
                }
                super.visitInvokeDynamicInsn(name, site, factory, given);
            }
        };
    }

    private static boolean isRelease(Handle target) {
        return (target.getTag() == Opcodes.H_INVOKEVIRTUAL || target.getTag() == Opcodes.H_INVOKEINTERFACE)
                && RELEASES.contains(target.getName()) && target.getDesc().startsWith("()");
    }

    /** Adds a method that calls the target on its argument, and is named as javac names a lambda. */
    private Handle addLambda(Handle target, String enclosing, int line) {
        String home = enclosing.replace("<init>", "new").replace("<clinit>", "static");
        String name = "lambda$" + home + "$" + number++;
        Type result = Type.getReturnType(target.getDesc());
        String descriptor = Type.getMethodDescriptor(result, OBJECT);
        MethodVisitor body = cv.visitMethod(FLAGS, name, descriptor, null, null);
        body.visitCode();
        if (line > 0) {
            Label start = new Label();
            body.visitLabel(start);
            body.visitLineNumber(line, start);
        }
        body.visitVarInsn(Opcodes.ALOAD, 0);
        body.visitTypeInsn(Opcodes.CHECKCAST, target.getOwner());
        int call = target.isInterface() ? Opcodes.INVOKEINTERFACE : Opcodes.INVOKEVIRTUAL;
        body.visitMethodInsn(call, target.getOwner(), target.getName(), target.getDesc(), target.isInterface());
        body.visitInsn(result.getOpcode(Opcodes.IRETURN));
        body.visitMaxs(2, 1);
        body.visitEnd();
        boolean isInterface = (reader.getAccess() & Opcodes.ACC_INTERFACE) != 0;
        return new Handle(Opcodes.H_INVOKESTATIC, reader.getClassName(), name, descriptor, isInterface);
    }
}
